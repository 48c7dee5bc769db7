#include "storage/tiff/calibration.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/text.h"
#include "base/units.h"

namespace ag::storage::tiff {
namespace {

// ImageJ writes "\u00B5m". Others write the micro sign or the Greek letter in UTF-8 or Latin-1, or lose it.
std::string in_plain_letters(const std::string& unit) {
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {{"\\u00c2\\u00b5", "u"},
                                                                          {"\\u00b5", "u"},
                                                                          {"\\u03bc", "u"},
                                                                          {"\\xb5", "u"},
                                                                          {"\xc3\x82\xc2\xb5", "u"},
                                                                          {"\xc2\xb5", "u"},
                                                                          {"\xce\xbc", "u"},
                                                                          {"\xef\xbf\xbd", "u"},
                                                                          {"\xb5", "u"},
                                                                          {"?", "u"},
                                                                          {"\\u00c5", "a"},
                                                                          {"\\u212b", "a"},
                                                                          {"\\u00f6", "o"},
                                                                          {"\xe2\x84\xab", "a"},
                                                                          {"\xc3\x85", "a"},
                                                                          {"\xc3\xa5", "a"},
                                                                          {"\xc3\xb6", "o"},
                                                                          {"\xc5", "a"},
                                                                          {"\xf6", "o"},
                                                                          {" ", ""},
                                                                          {".", ""}};
  std::string plain = lower_case(unit);
  for (const auto& [spelling, letters] : kSpellings) {
    for (size_t at = plain.find(spelling); at != std::string::npos; at = plain.find(spelling))
      plain.replace(at, spelling.size(), letters);
  }
  return plain;
}

// Settings for screens and printers, which programs write when they know nothing of the object.
bool is_for_printing(double resolution, const std::string& unit) {
  const double dots_per_inch = unit == "cm" ? resolution * 2.54 : resolution;
  constexpr std::array kUsual{72, 75, 90, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 360, 400, 600};
  return resolution == 1 || std::ranges::any_of(kUsual, [&](double usual) {
           return std::abs(dots_per_inch / usual - 1) < 0.002;
         });
}

}  // namespace

double Step::micrometres() const {
  static const std::map<std::string, double> others{
      {"in", 25400},       {"inch", 25400},    {"inches", 25400}, {"dm", 1e5},         {"u", 1},
      {"micro", 1},        {"a", 1e-4},        {"ang", 1e-4},     {"angstroem", 1e-4}, {"pm", 1e-6},
      {"picometer", 1e-6}, {"picometre", 1e-6}};
  const std::string plain = in_plain_letters(unit);
  return std::max(size, 0.0) * (others.contains(plain) ? others.at(plain) : micrometres_in(plain));
}

Calibration calibration_of(const Resolution& resolution) {
  if (!(resolution.x > 0 && resolution.y > 0) || resolution.unit.empty() ||
      is_for_printing(resolution.x, resolution.unit)) {
    return {};
  }
  return {.y = {1 / resolution.y, resolution.unit}, .x = {1 / resolution.x, resolution.unit}};
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::optional<double> number_in(std::string text) {
  std::ranges::replace(text, ',', '.');
  const std::string_view digits = trimmed(text);
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size() || !std::isfinite(number)) return {};
  return number;
}

}  // namespace ag::storage::tiff
