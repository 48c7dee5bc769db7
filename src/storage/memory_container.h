// Arrays that are read where they lie in the caller's memory.
#pragma once

#include <map>

#include "storage/container.h"

namespace ag::storage {

// The values must not change while they are in use. They are never written to, or copied as a whole.
struct MemoryArray {
  const void* first = nullptr;  // the value whose indices are all 0
  NumberType type;
  Shape shape;

  // In bytes, as NumPy gives them: they may be negative, zero or unaligned. Empty for a dense array whose
  // last dimension is the fastest.
  Shape strides;

  std::string axes;                              // a letter of t, c, z, y and x for each dimension, or empty
  std::optional<std::array<double, 3>> spacing;  // of z, y and x, in micrometres
  std::shared_ptr<const void> owner;             // is held for as long as the values may be read
};

class MemoryContainer : public Container {
 public:
  // `name` stands where a file's path would, in messages and reports.
  explicit MemoryContainer(std::filesystem::path name) : path_(std::move(name)) {}

  // Refuses a name that is taken, and an array whose description contradicts itself.
  void add(const std::string& name, MemoryArray array);

  const std::filesystem::path& path() const override { return path_; }
  std::vector<std::string> names() const override;
  bool has(const std::string& name) const override;
  std::shared_ptr<const ArraySource> open(const std::string& name, const std::string& key) const override;

 private:
  std::filesystem::path path_;
  std::map<std::string, std::shared_ptr<const ArraySource>> arrays_;
};

}  // namespace ag::storage
