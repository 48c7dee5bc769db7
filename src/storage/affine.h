// Where an image's voxels lie in space.
#pragma once

#include <array>
#include <string>

namespace ag::storage {

using Point = std::array<double, 3>;

// The centre of voxel (i, j, k) is at origin + i * steps[0] + j * steps[1] + k * steps[2]. The indices are
// those of the array's spatial dimensions from the fastest to the slowest, as in NIfTI and ITK. For a 2-D
// image, steps[2] is its normal.
struct Affine {
  std::array<Point, 3> steps{Point{1, 0, 0}, Point{0, 1, 0}, Point{0, 0, 1}};
  Point origin{};
  double micrometres = 1000;  // in a unit of those

  // Whether the file says how the image lies in a body. The coordinates then grow towards the right, anterior
  // and superior (RAS), whichever way the format counts them.
  bool is_anatomical = false;

  // Whether the file's own numbers are those that a tool writes when it is given no geometry: axes along the
  // format's own, and an origin of zero. Such a file may well have been saved from a bare array.
  bool is_default = false;

  Point position(const Point& index) const;
  double step_length(int index) const;

  // Whether the numbers are finite, and the steps span space.
  bool is_sound() const;

  // With the first two coordinates negated, which turns DICOM's and ITK's LPS into RAS, and back.
  Affine with_xy_negated() const;
  Affine in_unit(double unit_micrometres) const;
};

// For each of i, j and k, the side of the body that it runs most nearly towards, such as "LPS". Each pair of
// sides occurs once, and storing the same scan in another order of axes only rearranges the answer.
std::string orientation_code(const Affine& affine);

}  // namespace ag::storage
