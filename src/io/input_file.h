// Reads HDF5 files. Every failure is an InputError that names the file, the dataset and the cause.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ag::io {

class Handle;

using Shape = std::vector<int64_t>;

// "3x100x215", or "a scalar"
std::string describe(const Shape& shape);

// One position along one dimension, and everything along the others.
struct Slice {
  size_t dimension;
  int64_t index;
};

class Dataset {
 public:
  Dataset(std::shared_ptr<const Handle> handle, std::string place);

  // "file.h5:/name", for messages.
  const std::string& place() const { return place_; }
  const Shape& shape() const { return shape_; }

  // Converts any integer, floating-point, boolean or enum type. T is float, double or int64_t.
  template <class T>
  void read(std::span<T> values, std::optional<Slice> slice = {}) const;

  std::string read_text() const;

  // Empty if the attribute is absent or of the other kind.
  std::vector<double> attribute(const std::string& name) const;
  std::string text_attribute(const std::string& name) const;

  // The first dimension scale that is attached there.
  std::optional<Dataset> scale(size_t dimension) const;

 private:
  std::shared_ptr<const Handle> handle_;
  std::string place_;
  Shape shape_;
};

class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  bool has(const std::string& name) const;

  // `key` is the config key that asked for it, if any.
  Dataset dataset(const std::string& name, const std::string& key = "") const;

  std::vector<std::string> dataset_names() const;

  // Of the root group.
  std::vector<double> attribute(const std::string& name) const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<const Handle> handle_;
};

}  // namespace ag::io
