#pragma once

#include "config/config.h"
#include "data/axes.h"
#include "data/coordinate.h"
#include "storage/array_reader.h"

namespace ag {

// Which of a dataset's volumes is meant.
struct Frame {
  int sample = 0;
  int step = 0;
};

// A dataset seen as channels on a z, y, x grid, whatever order its axes are stored in. A complex number is
// two channels.
class Field {
 public:
  Field(storage::ArrayReader reader, Axes axes);

  // A dataset for each sample. They are seen at the size of the largest, and what the others lack is missing.
  Field(std::vector<storage::ArrayReader> of_samples, Axes axes);

  // Of the first sample, if each has its own.
  const storage::ArraySource& dataset() const { return reader().source(); }
  const std::shared_ptr<const storage::ArraySource>& shared_dataset() const {
    return reader().shared_source();
  }
  const storage::Packing& packing() const { return reader().packing(); }
  const std::string& place() const { return dataset().place(); }

  // These two speak of the file's own letters, whatever turn() has done.
  const Axes& axes() const { return axes_; }
  bool has_axis(char letter) const { return axes_.letters.find(letter) != std::string::npos; }
  std::string describe() const;

  int channels() const { return length(shape_, 'c') * length(shape_, kSecondIndex) * reader().type().parts; }
  Extent extent() const { return extent_of(shape_); }

  // Its time steps and its samples, or 0 if it has no such axis.
  int steps() const { return has_axis('t') ? length(shape_, 't') : 0; }
  int samples() const;
  int steps_of(int sample) const { return has_axis('t') ? length(reader(sample).source().shape(), 't') : 0; }

  // Whether each sample has a dataset of its own, and the extent of that.
  bool is_grouped() const { return is_grouped_; }
  Extent extent_of_sample(int sample) const { return extent_of(reader(sample).source().shape()); }

  const std::optional<Spacing>& spacing() const { return spacing_; }
  std::vector<storage::FileStamp> stamps() const;

  // As it is stored. Null if the file gives no positions along that axis.
  const Coordinate* coordinate(char letter) const;

  // Along t. A group has its own, even if the others do not share it.
  const Coordinate* time_of(int sample) const;

  // Makes read() count along the axis from its other end.
  void reverse(char letter);

  // From now on, its z, y and x are the file's own axes with these letters. Call it at most once.
  void turn(const std::string& own_axes);
  char own_axis(int axis) const { return own_axes_[axis]; }

  // Whether it can hold values that float32 cannot, and whether it holds plain 64-bit integers.
  bool is_wide() const { return is_wide_; }
  bool has_64_bit_integers() const;

  // The extent of the blocks that are read at a time, and their bytes for each voxel of it.
  Extent grain() const { return extent_of(reader().block()); }
  size_t stored_voxel_bytes() const;
  bool is_decoded_whole() const { return reader().is_decoded_whole(); }

  // Sets out[voxel of the box * pitch + channel]. Missing values become NaN, as do those of a step before the
  // first or after the last. A field without a t axis is the same at every step, and likewise for n and z. T
  // is as for ArrayReader::read.
  template <class T>
  void read(const Frame& frame, const Box& box, T* out, int pitch) const;

 private:
  const storage::ArrayReader& reader(int sample = 0) const { return readers_[is_grouped_ ? sample : 0]; }
  void examine();
  void include(const Field& sample);
  char own_letter(char letter) const;
  int length(const storage::Shape& shape, char letter) const;
  Extent extent_of(const storage::Shape& shape) const;

  std::vector<storage::ArrayReader> readers_;
  bool is_grouped_ = false;
  bool is_wide_ = false;
  storage::Shape shape_;
  Axes axes_;
  std::vector<std::optional<Coordinate>> coordinates_;  // for each dimension
  std::vector<std::optional<Coordinate>> times_;        // of each group, unless all share one
  std::optional<Spacing> spacing_;
  std::string own_axes_ = "zyx";
  std::string reversed_;  // in the file's own letters
};

// How many channels the fields stack up to.
int channels_of(std::span<const Field> fields);

// Of each channel that the fields stack up to, as a line of text. Empty if none has any.
std::vector<std::string> units_of(std::span<const Field> fields);

}  // namespace ag
