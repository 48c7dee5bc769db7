// An array of numbers that can be read, from a file of any format or from memory.
#pragma once

#include <memory>
#include <optional>

#include "storage/affine.h"
#include "storage/block_source.h"
#include "storage/packing.h"

namespace ag::storage {

class ArraySource;

// An order of axes that a file states outright.
struct AxisTags {
  struct Tag {
    std::string name;  // such as "x" or "channel"
    double step = 0;   // the size of a voxel along the axis, or 0 if that is not stated
    std::string unit;  // of the step; empty for micrometres
  };

  std::vector<Tag> tags;  // one for each dimension, or none
  std::string origin;     // where they are stated, for messages: "its header"

  // For an axis that is tagged as channels, but that the format uses for time steps too, as NIfTI does its
  // fourth. It is read as t where channels would make no sense.
  bool channels_may_be_time = false;
};

// What else a file says of one of an array's dimensions. Any part may be empty.
struct Dimension {
  std::string label;

  // The 1-D array that describes the dimension through the attributes of the CF conventions, such as "units".
  std::shared_ptr<const ArraySource> scale;
  std::string scale_name;

  // Whether the scale's values are the positions along the dimension. The last ones may be absent.
  bool has_positions = false;
};

// It reports what is stored, and leaves the interpretation to src/data. A source may exist for values that
// cannot be read, such as text, so that `inspect` can list them. Every failure is an InputError that names
// the place and the cause. Any thread may use it.
class ArraySource {
 public:
  virtual ~ArraySource() = default;

  // "file.h5:/name", for messages.
  virtual const std::string& place() const = 0;

  // Whether both are one array, whatever the names that they were opened by.
  virtual bool is_same_as(const ArraySource& other) const { return this == &other; }

  // The last dimension is the fastest. Values outside the stored shape were never written, and are missing.
  virtual const Shape& shape() const = 0;
  virtual const Shape& stored_shape() const { return shape(); }

  // Nothing for strings, references and records.
  virtual std::optional<NumberType> number_type() const = 0;

  // Only for an array with a number type. Opening its blocks refuses values that could not be read correctly.
  virtual Packing packing() const { return {.number = number_type().value().number}; }
  virtual std::unique_ptr<const BlockSource> open_blocks(BlockCache& cache) const = 0;

  // For `inspect`: "big-endian int16", and "chunks of 8x64x64, shuffle, gzip".
  virtual std::string describe_type() const { return describe(number_type().value()); }
  virtual std::string describe_storage() const = 0;

  // Axes and geometry. A format overrides those that it can store.
  virtual AxisTags axis_tags() const { return {}; }
  virtual Dimension dimension(size_t /*index*/) const { return {}; }

  // Its indices are along the dimensions that axis_tags() calls x, y or z. The spacing is still that of the
  // tags, whose steps must agree with it.
  virtual std::optional<Affine> affine() const { return {}; }

  // The name of the format that its predictions are in, where its file's own does not settle that.
  virtual std::string predicted_as() const { return {}; }

  // In micrometres along z, y and x, or y and x, whatever the order of the dimensions. It outranks any steps.
  virtual std::vector<double> voxel_size() const { return {}; }

  // Why four dimensions without names cannot be taken for c, z, y, x. Empty if they can.
  virtual std::string objection_to_default_order() const { return {}; }

  // Empty if the attribute is absent or of the other kind.
  virtual std::string text_attribute(const std::string& /*name*/) const { return {}; }
  virtual std::vector<double> numeric_attribute(const std::string& /*name*/) const { return {}; }
};

}  // namespace ag::storage
