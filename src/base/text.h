// Small pieces of wording that messages share.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "kernels/api/types.h"

namespace ag {

// "100x215x40"
std::string describe(const Extent& extent);

// "1.5 GB", in units of 1024.
std::string describe_bytes(size_t bytes);

// "1 file", "2 files"
std::string count_of(size_t count, std::string_view noun);

std::string lower_case(std::string text);

// "a, b, c", or the first dozen and how many more.
std::string list_some(std::span<const std::string> names);

// The letters that make a path a glob, and the text with those escaped, so that it matches only itself.
inline constexpr std::string_view kGlobLetters = "*?[\\";
std::string escape_for_glob(std::string_view text);

// The candidate that takes the fewest edits to reach.
std::string nearest_name(std::string_view name, std::span<const std::string> candidates);

}  // namespace ag
