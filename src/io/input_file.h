// An HDF5 file, opened read-only. Every failure is an InputError that names the file and the cause.
#pragma once

#include "io/netcdf.h"

namespace ag::io {

class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return stamp_.path(); }
  bool has(const std::string& name) const;

  // `key` is the config key that asked for it, if any.
  Dataset dataset(const std::string& name, const std::string& key = "") const;

  // Of datasets, and of links to datasets or to nothing.
  std::vector<std::string> dataset_names() const;

  // Of the root group.
  bool has_attribute(const std::string& name) const;
  std::string text_attribute(const std::string& name) const;
  std::vector<double> attribute(const std::string& name) const;

 private:
  std::string broken_link(const std::string& name) const;

  FileStamp stamp_;
  std::shared_ptr<const Handle> handle_;
  mutable UnlimitedDimensions unlimited_;  // under the library's lock
};

bool is_hdf5(const std::filesystem::path& path);

// "1.10.8"
std::string library_version();

}  // namespace ag::io
