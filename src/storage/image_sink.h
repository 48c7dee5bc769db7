// Writing a format whose files hold one image, and must be written from start to end.
#pragma once

#include "base/atomic_file.h"
#include "storage/array_sink.h"
#include "storage/byte_stream.h"
#include "storage/open_file.h"

namespace ag::storage {

// Takes plain chunks in any order, and holds them in memory if the geometry allows that much, and else in a
// scratch file beside the output. A format derives from this, and writes them out when all have come.
class ImageSink : public ArraySink {
 public:
  ImageSink(const std::filesystem::path& path, Geometry geometry);

  void add_chunked(const std::string& name, const ChunkedLayout& layout, const ArrayMeaning& meaning) final;
  void write_chunk(size_t array, const Shape& origin, Bytes values) final;
  void add_whole(const std::string& name, const Shape& shape, Number number, const void* values) final;
  void set_attribute(const std::string& name, const std::string& text) final { attributes_[name] = text; }
  void set_attribute(const std::string& /*name*/, int64_t /*number*/) final {}
  void commit() final;

 protected:
  const AtomicFile& file() const { return file_; }
  const Geometry& geometry() const { return geometry_; }
  const ChunkedLayout& layout() const { return layout_; }
  const ArrayMeaning& meaning() const { return meaning_; }

  // Along t, c, z, y or x. It is 1 if the image lacks that axis.
  int64_t length(char axis) const;

  // For the header, so that the file is recognised as a prediction.
  std::string mark() const;

  // Calls `take` with all the values, a few MB at a time, in this machine's byte order. `order` is "tczyx" in
  // any arrangement, with the slowest axis first. `number` must be able to hold the layout's. A piece is a
  // whole number of runs along the last axis, and if that is c, along the last two.
  void stream(std::string_view order, Number number, const std::function<void(Bytes)>& take) const;

  // The same for a box, whose five dimensions are in that order too. Any thread may call this.
  void read(std::string_view order, const Region& region, Number number, std::byte* values) const;

 private:
  // Writes all of file().partial(), and closes it.
  virtual void write_file() = 0;

  // Returns an array's numbers for each of its dimensions as five, in the order t, c, z, y, x.
  Shape for_all_axes(const Shape& numbers, int64_t absent) const;
  int64_t offset_of_chunk(const Shape& origin) const;

  AtomicFile file_;
  Geometry geometry_;
  ChunkedLayout layout_{};
  ArrayMeaning meaning_;
  Shape shape_;  // these two have all five axes
  Shape chunk_;
  std::map<std::string, std::string> attributes_;
  std::unique_ptr<std::byte[]> held_;  // a chunk after another, here or in the scratch file
  std::optional<OpenFile> scratch_;
  std::atomic<int64_t> chunks_left_ = 0;
};

}  // namespace ag::storage
