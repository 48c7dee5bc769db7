#pragma once

#include "base/atomic_file.h"
#include "io/codec.h"
#include "io/dataset.h"

namespace ag::io {

enum class Storage { plain, checksummed };

// With checksums, a file needs HDF5 1.10 or later.
enum class Metadata { plain, checksummed };

// A dataset that is written a compressed chunk at a time.
struct ChunkedLayout {
  Shape shape;
  Shape chunk;
  Number number;
  Compression compression;
  std::optional<int64_t> fill;  // recorded as the value for no data
};

// A new HDF5 file, which appears whole when it is committed, or never. Groups come into being as names need
// them. Any thread may use it.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path, Metadata metadata = Metadata::plain);
  ~OutputFile();

  const std::filesystem::path& path() const { return place_.path(); }

  template <class T>
  void add(const std::string& name, const Shape& shape, std::span<const T> values, Storage storage) {
    add_whole(name, shape, number_of<T>(), values.data(), storage);
  }

  void add_text(const std::string& name, const std::string& text);

  // These are numbered from 0.
  void add_chunked(const std::string& name, const ChunkedLayout& layout);
  void write_chunk(size_t dataset, const Shape& origin, Bytes encoded);

  // Copies a dimension scale of another file, with its descriptive attributes.
  void add_scale(const std::string& name, const Dataset& original);
  void attach_scale(const std::string& name, size_t dimension, const std::string& scale);

  // A letter for each dimension.
  void set_labels(const std::string& name, const std::string& letters);

  template <class T>
  void set_attribute(const std::string& object, const std::string& name, std::span<const T> values) {
    set_numbers(object, name, number_of<T>(), values.size(), values.data());
  }
  void set_attribute(const std::string& object, const std::string& name, const std::string& text);

  void commit();

 private:
  Handle create(const std::string& name, const Shape& shape, const Handle& type, const Handle& properties);
  Handle open(const std::string& name) const;
  void add_whole(const std::string& name, const Shape& shape, Number number, const void* values,
                 Storage storage);
  void add_whole(const std::string& name, const Shape& shape, const Handle& type, const void* values,
                 Storage storage);
  void set_numbers(const std::string& object, const std::string& name, Number number, size_t count,
                   const void* values);
  void set_raw(const std::string& object, const std::string& name, const Handle& type, size_t count,
               const void* values);
  void check(bool succeeded) const;

  AtomicFile place_;
  std::unique_ptr<Handle> file_;
  std::vector<Handle> chunked_;
};

}  // namespace ag::io
