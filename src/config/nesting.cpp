#include "config/nesting.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.h"

namespace ag {
namespace {

// The place of the last quote of the string that opens at `start`.
size_t end_of_string(std::string_view text, size_t start) {
  const char quote = text[start];
  const bool is_multiline = text.substr(start).starts_with(std::string(3, quote));
  const std::string closing(is_multiline ? 3 : 1, quote);
  size_t at = start + closing.size();
  while (at < text.size() && !text.substr(at).starts_with(closing))
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  // A multi-line string may itself end in quotes, just before the three that close it.
  return is_multiline ? std::min(text.find_first_not_of(quote, at), text.size()) - 1 : at;
}

}  // namespace

std::optional<Excess> find_excess(std::string_view text) {
  int brackets = 0;
  int dots = 0;
  int keys = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') at = end_of_string(text, at);
    if (letter == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (letter == '=' || (letter == '[' && brackets == 0)) ++keys;
    if (letter == '[' || letter == '{') ++brackets;
    if (letter == ']' || letter == '}') brackets = std::max(brackets - 1, 0);
    if (letter == '.') ++dots;
    if (letter == '\n' || letter == '=' || letter == ',') dots = 0;
    if (brackets + dots < kDeepestConfig && keys <= kMostConfigKeys) continue;
    return Excess{
        1 + static_cast<size_t>(std::ranges::count(text.substr(0, at), '\n')),
        keys > kMostConfigKeys
            ? fmt::format("it has over {} keys, which is the limit", kMostConfigKeys)
            : fmt::format("dots and brackets nest over {} deep, which is the limit", kDeepestConfig)};
  }
  return {};
}

}  // namespace ag
