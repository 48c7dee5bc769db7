// The start of a .npy file: a signature, a version, and a Python dict with the array's type, order and shape.
#pragma once

#include "storage/number_type.h"
#include "storage/open_file.h"
#include "storage/shape.h"

namespace ag::storage::npy {

inline constexpr std::string_view kSignature = "\x93NUMPY";

struct Header {
  NumberType type;
  bool is_bool = false;
  bool is_fortran = false;  // the first dimension is the fastest
  Shape shape;
  int64_t values_start = 0;
};

// Refuses anything but an array of plain numbers.
Header read_header(const OpenFile& file);

// For an array whose last dimension is the fastest.
std::string format_header(Number number, const Shape& shape);

// Up to `count` bytes, fewer at the end of the file.
std::string text_at(const OpenFile& file, int64_t offset, size_t count);

}  // namespace ag::storage::npy
