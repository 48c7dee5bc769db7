// A new file of arrays, in any format.
#pragma once

#include <map>
#include <set>

#include "storage/array_source.h"
#include "storage/codec.h"

namespace ag::storage {

// In the order in which arrays have them. n is for samples, and r for the steps of a rollout.
inline constexpr std::string_view kOutputAxes = "ntrczyx";

// An array that is written a chunk at a time.
struct ChunkedLayout {
  // Of all its chunks, before compression.
  size_t padded_bytes() const {
    return BlockRange({Shape(shape.size()), shape}, chunk).size() * value_count(chunk) * size_of(number);
  }

  Shape shape;
  Shape chunk;
  Number number;
  Compression compression;
  std::optional<int64_t> fill;  // recorded as the value for no data
};

// What such an array's dimensions and numbers stand for.
struct ArrayMeaning {
  std::string axes;                // a letter of kOutputAxes for each dimension
  std::optional<double> scale;     // what a stored number is multiplied by
  std::vector<int64_t> classes;    // of each channel, if the values are their probabilities
  std::vector<std::string> units;  // of each channel, or none
  bool is_labels = false;          // whether the numbers name classes or objects, and must not be averaged
};

// For each step of an input, when its forecast starts and the time that it is for.
struct ForecastTimes {
  Dimension input;  // whose units and calendar they are in
  std::vector<double> starts;
  std::vector<double> valid;  // (t,) or, for a rollout, (t, r); empty if they are not known
};

// Where the arrays of a file lie in space and time. Axes are the letters of kOutputAxes. In every format
// but the native one, z, y and x are the input's spatial dimensions in the order in which it stores them.
struct Geometry {
  std::map<char, int> lengths;                   // of the axes that the arrays have
  std::optional<std::array<double, 3>> spacing;  // of z, y and x, in micrometres
  std::map<char, Dimension> coordinates;         // those of the input, to be copied
  std::optional<ForecastTimes> forecast;         // in place of a coordinate along t
  std::vector<int64_t> leads;                    // along r, in time steps
  std::map<char, std::string> names;  // that axes without coordinates must have, to line up with the input's
  std::vector<int64_t> classes;       // along c, if the channels are classes
  std::set<std::string> array_names;  // which no coordinate may take
  std::optional<Affine> affine;       // its indices are along x, y and z

  // The array that these were made from, if any. A format can cast it to its own class, to copy from its
  // header.
  std::shared_ptr<const ArraySource> input;
  std::string input_axes;  // the letter here of each of its dimensions

  size_t memory = 0;  // the bytes that a sink may use to hold values back
};

// The file appears whole when it is committed, or never.
class ArraySink {
 public:
  virtual ~ArraySink() = default;

  // These arrays are numbered from 0, in the order in which they are added.
  virtual void add_chunked(const std::string& name, const ChunkedLayout& layout,
                           const ArrayMeaning& meaning) = 0;

  // `encoded` is a whole chunk, even at the array's edge: see Format::takes_encoded_chunks. Any thread may
  // call this, and each chunk comes once, in any order.
  virtual void write_chunk(size_t array, const Shape& origin, Bytes encoded) = 0;

  // Where the array lies, if it lies densely in memory. Writing there takes the place of write_chunk().
  virtual std::byte* values_in_memory(size_t /*array*/) { return nullptr; }

  // Adds an array all at once, with no compression and no geometry.
  virtual void add_whole(const std::string& name, const Shape& shape, Number number, const void* values) = 0;

  // Of the file as a whole.
  virtual void set_attribute(const std::string& name, const std::string& text) = 0;
  virtual void set_attribute(const std::string& name, int64_t number) = 0;

  virtual void commit() = 0;
};

}  // namespace ag::storage
