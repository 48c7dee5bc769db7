// An HDF5 file, opened read-only. Every failure is an InputError that names the file and the cause.
#pragma once

#include "storage/hdf5/netcdf.h"

namespace ag::storage::hdf5 {

class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return stamp_.path(); }

  // Whether there is a dataset or a group that the library can open.
  bool has(const std::string& name) const;

  // `key` is the config key that asked for it, if any.
  Dataset dataset(const std::string& name, const std::string& key = "") const;

  // Of datasets, and of links to datasets or to nothing.
  std::vector<std::string> dataset_names() const;

  // Of the root group.
  bool has_attribute(const std::string& name) const;
  std::string text_attribute(const std::string& name) const;

  // The same, or of the group or dataset `owner`.
  std::vector<double> attribute(const std::string& name, const std::string& owner = "") const;
  std::vector<std::string> attribute_texts(const std::string& name, const std::string& owner) const;
  std::vector<std::string> attribute_names(const std::string& owner) const;

 private:
  void refuse_broken_way(const std::string& name, const std::string& place, int links) const;

  FileStamp stamp_;
  std::shared_ptr<const Handle> handle_;
  mutable UnlimitedDimensions unlimited_;  // under the library's lock
};

// The file that an external link or a virtual dataset in `own_file` names. This looks where the library does,
// in its order, which includes the folders that an environment variable lists.
std::optional<std::filesystem::path> find_linked_file(const std::filesystem::path& name,
                                                      const std::filesystem::path& own_file,
                                                      const char* prefix_variable);

bool is_hdf5(const std::filesystem::path& path);

// "1.10.8"
std::string library_version();

}  // namespace ag::storage::hdf5
