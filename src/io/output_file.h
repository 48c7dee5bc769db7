#pragma once

#include <functional>

#include "io/input_file.h"

namespace ag::io {

enum class Storage { plain, checksummed };

// A new HDF5 file, while it is being written. Groups come into being as names need them.
class OutputFile {
 public:
  // The file appears at `path`, whole, only after `fill` has returned.
  static void write(const std::filesystem::path& path, const std::function<void(OutputFile&)>& fill);

  // T is float, double, uint8_t, uint16_t or int64_t. A `fill` is recorded as the value for no data.
  template <class T>
  void add(const std::string& name, const Shape& shape, std::span<const T> values, Storage storage,
           std::optional<T> fill = {});

  void add_text(const std::string& name, const std::string& text);

  template <class T>
  void set_attribute(const std::string& object, const std::string& name, std::span<const T> values);
  void set_attribute(const std::string& object, const std::string& name, const std::string& text);

 private:
  OutputFile(std::filesystem::path path, const Handle& file) : path_(std::move(path)), file_(file) {}

  void add_raw(const std::string& name, const Shape& shape, int64_t type, const void* values, Storage storage,
               const void* fill);
  void set_raw(const std::string& object, const std::string& name, int64_t type, size_t count,
               const void* values);
  void check(bool succeeded) const;

  std::filesystem::path path_;
  const Handle& file_;
};

}  // namespace ag::io
