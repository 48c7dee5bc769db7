// NumPy's abbreviations for types of numbers, such as "u2", which .npy files and Zarr 2 both use.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "storage/number_type.h"

namespace ag::storage {

// With its byte order: "<u2".
std::string numpy_code(Number number);

// Of a code without its byte order. A bool is a uint8.
std::optional<NumberType> type_of_numpy_code(std::string_view code);

}  // namespace ag::storage
