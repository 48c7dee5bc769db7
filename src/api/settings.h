// Settings that both the command line and Python take as text.
#pragma once

#include <array>
#include <string>

namespace ag {

// In bytes, from a text such as "512M".
size_t parse_memory(const std::string& text);

// From a text such as "yx".
std::array<bool, 3> parse_flips(const std::string& text);

}  // namespace ag
