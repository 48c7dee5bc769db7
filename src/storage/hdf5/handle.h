// The thin layer over HDF5's C interface that the rest of this folder uses.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "storage/cf_packing.h"
#include "storage/shape.h"

namespace ag::storage::hdf5 {

inline constexpr const char* kLockingVariable = "HDF5_USE_FILE_LOCKING";

// Hold one around every use of the library, which serves one thread at a time.
class LibraryLock {
 public:
  LibraryLock();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
};

// Owns an HDF5 identifier of any kind. A negative one stands for a call that failed.
class Handle {
 public:
  explicit Handle(hid_t id = H5I_INVALID_HID) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  bool valid() const { return id_ >= 0; }
  hid_t operator*() const { return id_; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_;
};

// Why the last call failed, in the library's innermost words.
std::string last_error();

// The rest of a message about a part of a file that the library cannot open, given its last_error(): whether
// a newer HDF5 wrote it or it is damaged, and what to do.
std::string explain_failure(const std::string& cause);

inline std::vector<hsize_t> as_sizes(const Shape& shape) { return {shape.begin(), shape.end()}; }

// For the library's calls that give a text's length when there is no buffer to fill.
template <class Call>
std::string text_from(const Call& call) {
  std::string text(std::max<ssize_t>(call(nullptr, 0), 0), '\0');
  call(text.data(), text.size() + 1);
  return text;
}

// The library's type for a real number in this machine's byte order.
Handle native_type(Number number);

// {0} for a dataspace that is null.
Shape shape_of_space(hid_t space);

// Refuses if the library cannot tell, since the attribute might change what the values mean.
bool attribute_exists(hid_t object, const std::string& name);

size_t value_count_of_attribute(hid_t attribute);

// Empty if the attribute is absent or of the other kind.
NumericAttribute numeric_attribute(hid_t object, const std::string& name);
std::vector<std::string> text_attributes(hid_t object, const std::string& name);
std::string single_text_attribute(hid_t object, const std::string& name);

}  // namespace ag::storage::hdf5
