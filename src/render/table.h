#pragma once

#include <string>
#include <vector>

namespace ag {

using TableRow = std::vector<std::string>;

// Aligned columns under a header: the first to the left, and the rest, which are numbers, to the right.
std::string format_table(const std::vector<TableRow>& rows);

// Cells must have been through one of the two below, unless they are the program's own words.
std::string format_csv(const std::vector<TableRow>& rows);

// Quoted as need be, and with an apostrophe before what a spreadsheet would take for a formula.
std::string as_csv_text(std::string text);

// Empty for NaN.
std::string as_csv_number(double value);

// Four significant digits, or "-" for NaN.
std::string format_score(double value);

}  // namespace ag
