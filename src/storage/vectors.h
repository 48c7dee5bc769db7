// Products of vectors in space.
#pragma once

#include "storage/affine.h"

namespace ag::storage {

inline double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

inline Point cross(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

// The signed volume that the three span.
inline double determinant_of(const std::array<Point, 3>& columns) {
  return dot(columns[0], cross(columns[1], columns[2]));
}

}  // namespace ag::storage
