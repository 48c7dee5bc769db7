#pragma once

#include <string>
#include <vector>

namespace ag {

using TableRow = std::vector<std::string>;

// Aligned columns under a header: the first to the left, and the rest, which are numbers, to the right.
std::string format_table(const std::vector<TableRow>& rows);

// Four significant digits, or "-" for NaN.
std::string format_score(double value);

}  // namespace ag
