#include "render/table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace ag {

std::string format_table(const std::vector<TableRow>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const TableRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const TableRow& row : rows) {
    text += fmt::format("{:<{}}", row[0], widths[0]);
    for (size_t i = 1; i < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths[i]);
    text += '\n';
  }
  return text;
}

std::string format_csv(const std::vector<TableRow>& rows) {
  std::string text;
  for (const TableRow& row : rows) text += fmt::format("{}\n", fmt::join(row, ","));
  return text;
}

std::string as_csv_text(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::ostringstream quoted;
  quoted << std::quoted(text, '"', '"');
  return quoted.str();
}

std::string as_csv_number(double value) { return std::isnan(value) ? "" : fmt::format("{:.9g}", value); }

std::string format_score(double value) { return std::isnan(value) ? "-" : fmt::format("{:#.4g}", value); }

}  // namespace ag
