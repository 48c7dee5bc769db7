#include "storage/packing.h"

#include <fmt/ranges.h>

namespace ag::storage {

void Packing::keep_as_values(std::span<const int64_t> numbers) {
  if (std::ranges::count(numbers, default_fill) > 0) std::erase(missing, default_fill);
}

std::string Packing::describe() const {
  std::vector<std::string> parts;
  if (scale != 1 || offset != 0) parts.push_back(fmt::format("x {:.7g} + {:.7g}", scale, offset));
  if (!missing.empty()) parts.push_back(fmt::format("missing {:.9g}", fmt::join(missing, " or ")));
  if (has_range()) parts.push_back(fmt::format("valid from {:.9g} to {:.9g}", valid_min, valid_max));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace ag::storage
