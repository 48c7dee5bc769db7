#pragma once

#include "base/atomic_file.h"
#include "storage/array_sink.h"
#include "storage/hdf5/dataset.h"

namespace ag::storage::hdf5 {

enum class Storage { plain, checksummed };

// With checksums, a file needs HDF5 1.10 or later.
enum class Metadata { plain, checksummed };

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

  void add_whole(const std::string& name, const Shape& shape, Number number, const void* values,
                 Storage storage);
  void add_text(const std::string& name, const std::string& text);

  // These are numbered from 0.
  void add_chunked(const std::string& name, const ChunkedLayout& layout);
  void write_chunk(size_t dataset, const Shape& origin, Bytes encoded);

  // Marks a dataset as a dimension scale, under its own name.
  void make_scale(const std::string& name, const std::string& title);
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

}  // namespace ag::storage::hdf5
