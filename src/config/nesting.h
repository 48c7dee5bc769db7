// The TOML library recurses once for each part of a dotted key, and searches all earlier tables for each new
// one. So text that would overflow the stack, or take hours, must be found before it is parsed.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ag {

struct Excess {
  size_t line;
  std::string problem;
};

// Where the text first goes past kDeepestConfig or kMostConfigKeys. It need not be valid TOML.
std::optional<Excess> find_excess(std::string_view text);

}  // namespace ag
