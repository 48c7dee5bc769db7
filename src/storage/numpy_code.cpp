#include "storage/numpy_code.h"

#include <fmt/format.h>

namespace ag::storage {

std::string numpy_code(Number number) {
  return fmt::format("{}{}{}", size_of(number) == 1 ? '|' : '<',
                     kNumberNames.at(static_cast<size_t>(number))[0], size_of(number));
}

std::optional<NumberType> type_of_numpy_code(std::string_view code) {
  if (code == "b1" || code == "?") return NumberType{.number = Number::uint8};
  if (code == "c8") return NumberType{.number = Number::float32, .parts = 2};
  if (code == "c16") return NumberType{.number = Number::float64, .parts = 2};
  for (size_t i = 0; i < kNumberNames.size(); ++i) {
    if (const auto number = static_cast<Number>(i); code == numpy_code(number).substr(1))
      return NumberType{.number = number};
  }
  return {};
}

}  // namespace ag::storage
