#include "base/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace ag {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string describe(const Extent& extent) {
  return fmt::format("{}x{}x{}", extent[0], extent[1], extent[2]);
}

std::string describe_bytes(size_t bytes) {
  constexpr std::array kUnits{"kB", "MB", "GB", "TB"};
  size_t unit = 0;
  double amount = static_cast<double>(bytes) / 1024;
  for (; amount >= 1000 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, amount < 10 ? 1 : 0, kUnits[unit]);
}

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

std::string list_some(std::span<const std::string> names) {
  constexpr size_t kMostListed = 12;
  if (names.size() <= kMostListed) return fmt::format("{}", fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(names.first(kMostListed), ", "), names.size() - kMostListed);
}

std::string escape_for_glob(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (kGlobLetters.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string nearest_name(std::string_view name, std::span<const std::string> candidates) {
  constexpr size_t kMostCompared = 200;  // no slip makes a longer name, and each letter takes time
  name = name.substr(0, kMostCompared);
  return std::ranges::min(candidates, {},
                          [&](const std::string& other) { return edit_distance(name, other); });
}

}  // namespace ag
