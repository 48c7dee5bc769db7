#include "storage/number_type.h"

#include <fmt/format.h>

namespace ag::storage {

std::string describe(const NumberType& type, bool is_enum) {
  const char* kind = is_enum ? "enum of " : type.parts == 2 ? "complex of " : "";
  return fmt::format("{}{}{}", type.swapped ? "big-endian " : "", kind,
                     kNumberNames.at(static_cast<size_t>(type.number)));
}

}  // namespace ag::storage
