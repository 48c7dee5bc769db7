#include "api/settings.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace ag {

size_t parse_memory(const std::string& text) {
  std::istringstream words(text);
  double amount = 0;
  std::string unit;
  words >> amount >> unit;
  unit = lower_case(unit);
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    amount *= 1024;
    if (amount >= 1 && words.eof() && (unit == prefix || unit == prefix + "b" || unit == prefix + "ib")) {
      return static_cast<size_t>(std::min(amount, 0x1p62));
    }
  }
  refuse("`memory` {}: expected a size with its unit, such as 512M or 1.5G", text);
}

std::array<bool, 3> parse_flips(const std::string& text) {
  if (text.empty() || text.find_first_not_of("zyx,") != std::string::npos) {
    refuse("`flip` {}: expected some of the axes z, y and x, such as yx", text);
  }
  const auto has = [&](char axis) { return text.find(axis) != std::string::npos; };
  return {has('z'), has('y'), has('x')};
}

}  // namespace ag
