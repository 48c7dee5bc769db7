#pragma once

#include "config/config.h"
#include "data/axes.h"
#include "data/coordinate.h"
#include "storage/array_reader.h"

namespace ag {

// A dataset seen as channels on a z, y, x grid, whatever order its axes are stored in. A complex number is
// two channels.
class Field {
 public:
  Field(storage::ArrayReader reader, Axes axes);

  const storage::ArraySource& dataset() const { return reader_.source(); }
  const std::shared_ptr<const storage::ArraySource>& shared_dataset() const {
    return reader_.shared_source();
  }
  const storage::Packing& packing() const { return reader_.packing(); }
  const std::string& place() const { return dataset().place(); }

  // These two speak of the file's own letters, whatever turn() has done.
  const Axes& axes() const { return axes_; }
  bool has_axis(char letter) const { return axes_.letters.find(letter) != std::string::npos; }
  std::string describe() const;

  int channels() const { return length(dataset().shape(), 'c') * reader_.type().parts; }
  Extent extent() const { return extent_of(dataset().shape()); }
  int frames() const { return has_axis('t') ? length(dataset().shape(), 't') : 0; }
  const std::optional<Spacing>& spacing() const { return spacing_; }
  std::vector<storage::FileStamp> stamps() const { return reader_.stamps(); }

  // As it is stored. Null if the file gives no positions along that axis.
  const Coordinate* coordinate(char letter) const;

  // Makes read() count along the axis from its other end.
  void reverse(char letter);

  // From now on, its z, y and x are the file's own axes with these letters. Call it at most once.
  void turn(const std::string& own_axes);
  char own_axis(int axis) const { return own_axes_[axis]; }

  // Whether it can hold values that float32 cannot, and whether it holds plain 64-bit integers.
  bool is_wide() const;
  bool has_64_bit_integers() const;

  // The extent of the blocks that are read at a time, and their bytes for each voxel of it.
  Extent grain() const { return extent_of(reader_.block()); }
  size_t stored_voxel_bytes() const;
  bool is_decoded_whole() const { return reader_.is_decoded_whole(); }

  // Sets out[voxel of the box * pitch + channel]. Missing values become NaN. A field without a t axis is the
  // same in every frame, and one without z in every plane. T is as for ArrayReader::read.
  template <class T>
  void read(int frame, const Box& box, T* out, int pitch) const;

 private:
  char own_letter(char letter) const;
  int length(const storage::Shape& shape, char letter) const;
  Extent extent_of(const storage::Shape& shape) const;

  storage::ArrayReader reader_;
  Axes axes_;
  std::vector<std::optional<Coordinate>> coordinates_;  // for each dimension
  std::optional<Spacing> spacing_;
  std::string own_axes_ = "zyx";
  std::string reversed_;  // in the file's own letters
};

// How many channels the fields stack up to.
int channels_of(std::span<const Field> fields);

// Of each channel that the fields stack up to, as a line of text. Empty if none has any.
std::vector<std::string> units_of(std::span<const Field> fields);

}  // namespace ag
