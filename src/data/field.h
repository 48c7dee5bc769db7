#pragma once

#include "config/config.h"
#include "io/input_file.h"

namespace ag {

// A dataset seen as channels on a z, y, x grid, whatever order its axes are stored in.
class Field {
 public:
  // `axes` is data.axes, or empty for (c,) z, y, x.
  Field(io::Dataset dataset, const std::string& axes);

  const std::string& place() const { return dataset_.place(); }
  std::string describe() const;
  int channels() const { return channels_; }
  const Extent& extent() const { return extent_; }
  bool has_z_axis() const { return axes_.find('z') != std::string::npos; }
  int frames() const { return frames_; }  // 0 without a t axis
  std::optional<Spacing> spacing() const;

  // Sets out[voxel * pitch + channel]. NetCDF packing is undone, and missing values become NaN. A field
  // without a t axis is the same in every frame.
  template <class T>
  void read(T* out, int pitch, int frame) const;

 private:
  io::Dataset dataset_;
  std::string axes_;
  int channels_ = 1;
  int frames_ = 0;
  Extent extent_{1, 1, 1};
  std::array<int64_t, 4> strides_{};  // of z, y, x and c within a frame
};

}  // namespace ag
