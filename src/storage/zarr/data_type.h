#pragma once

#include "storage/number_type.h"
#include "storage/zarr/json.h"

namespace ag::storage::zarr {

struct DataType {
  std::string name;                  // for `inspect`
  std::optional<NumberType> number;  // nothing for text and records
  bool is_bool = false;
  std::string time_units;  // of NumPy's dates and durations, as CF would give them
};

// From version 2's "dtype", version 3's "data_type", or the settings of a codec, which may be in either form.
// Refuses a type that it does not know.
DataType parse_data_type(const Json& type);

// What the metadata of that version calls the number, in this machine's byte order.
std::string data_type_name(Number number, int version);

// The bytes of one value, in this machine's order. Where there is no fill value they are zeros, which is what
// zarr-python reads, and so leaves unwritten.
std::vector<std::byte> fill_bytes(const Json& fill, const NumberType& type);

}  // namespace ag::storage::zarr
