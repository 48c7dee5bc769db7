#pragma once

#include <tiffio.h>

#include <filesystem>
#include <string>

namespace ag::storage::tiff {

// A file that libtiff has opened, for one thread. The library prints nothing, and its complaints are kept
// here.
class Handle {
 public:
  // `mode` is TIFFOpen's. The handle is false if that fails.
  Handle(const std::filesystem::path& path, const char* mode);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  explicit operator bool() const { return file_ != nullptr; }
  TIFF* operator*() const { return file_; }

  // A tag of the current page that holds one value, or the specification's default, or else `absent`.
  template <class T>
  T get(uint32_t tag, T absent = {}) const {
    TIFFGetFieldDefaulted(file_, tag, &absent);
    return absent;
  }

  std::string text(uint32_t tag) const { return get<const char*>(tag, ""); }

  // The first error, or else the first warning of values that were lost. Empty if there has been neither.
  const std::string& error() const { return error_; }
  void forget_error() { error_.clear(); }

  // Whether a tag has been passed over because its value lies past the end of the file.
  bool has_lost_tag() const { return has_lost_tag_; }

 private:
  static int on_error(TIFF* file, void* self, const char* module, const char* format, va_list arguments);
  static int on_warning(TIFF* file, void* self, const char* module, const char* format, va_list arguments);

  std::string error_;
  bool has_lost_tag_ = false;
  TIFF* file_ = nullptr;
};

}  // namespace ag::storage::tiff
