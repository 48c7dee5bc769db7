#include "io/input_file.h"

#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "io/handle.h"

namespace ag::io {
namespace {

// What a file that is not HDF5 is, by its first bytes, and how to make HDF5 of it.
std::string what_else(const std::filesystem::path& path) {
  using namespace std::string_view_literals;
  constexpr const char* kConverter = "convert it with to_hdf5.py";
  constexpr std::tuple<std::string_view, const char*, const char*> kFormats[] = {
      {"MATLAB 5.0", "a MATLAB file of version 7 or earlier", "load it in MATLAB, and save it with '-v7.3'"},
      {"CDF", "a NetCDF-3 file", "convert it with nccopy -k nc4 OLD.nc NEW.nc"},
      {"\x0E\x03\x13\x01", "an HDF4 file", "convert it with h4toh5"},
      {"II*\0"sv, "a TIFF file", kConverter},
      {"II+\0"sv, "a TIFF file", kConverter},
      {"MM\0"sv, "a TIFF file", kConverter},
      {"\x93NUMPY", "a NumPy file", kConverter},
      {"\x5C\x01\0\0"sv, "a NIfTI file", kConverter},
      {"\x1F\x8B", "a gzip file", "unpack it or, if it is NIfTI, convert it with to_hdf5.py"},
      {"version https://git-lfs", "a Git LFS pointer", "fetch the file with git lfs pull"}};
  std::string start(32, '\0');
  if (std::ifstream(path).read(start.data(), std::ssize(start)).gcount() == 0) return "it is empty";
  for (const auto& [magic, name, remedy] : kFormats) {
    if (start.starts_with(magic)) return fmt::format("it is {}, not an HDF5 file; {}", name, remedy);
  }
  return "it is not an HDF5 file";
}

}  // namespace

InputFile::InputFile(std::filesystem::path name) : stamp_(std::move(name)) {
  // Opening a pipe would wait for ever.
  if (std::error_code ignored;
      std::filesystem::exists(path(), ignored) && !std::filesystem::is_regular_file(path(), ignored)) {
    refuse("{}: it is a folder, a pipe or a device, not an HDF5 file", path().string());
  }
  const LibraryLock lock;
  // Chunks are read whole and kept in a BlockCache, so the library needs no cache of its own.
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_cache(*access, 0, 0, 0, 0);
  Handle file(H5Fopen(path().c_str(), H5F_ACC_RDONLY, *access));
  if (!file.valid()) {
    const std::string cause = last_error();
    if (cause == std::strerror(EWOULDBLOCK) || cause.starts_with("file is already open for write")) {
      refuse(
          "{}: another program has it open for writing, or ended without closing it; close it there, or run "
          "h5clear -s on it",
          path().string());
    }
    refuse("{}: {}", path().string(),
           H5Fis_hdf5(path().c_str()) == 0 ? what_else(path()) : "it cannot be opened: " + cause);
  }
  handle_ = std::make_shared<Handle>(std::move(file));
}

bool InputFile::has(const std::string& name) const {
  const LibraryLock lock;
  return Handle(H5Oopen(**handle_, name.c_str(), H5P_DEFAULT)).valid();
}

// Where the first link on the way to `name` that leads nowhere points; empty if there is none.
std::string InputFile::broken_link(const std::string& name) const {
  std::filesystem::path way;
  for (const std::filesystem::path& part : std::filesystem::path(name)) {
    H5L_info_t link{};
    if (has(way /= part) || H5Lget_info(**handle_, way.c_str(), &link, H5P_DEFAULT) < 0) continue;
    if (link.type == H5L_TYPE_HARD) break;
    std::vector<char> value(link.u.val_size + 1);
    H5Lget_val(**handle_, way.c_str(), value.data(), link.u.val_size, H5P_DEFAULT);
    const char* file = nullptr;
    const char* object = nullptr;
    if (link.type == H5L_TYPE_SOFT) return value.data();
    H5Lunpack_elink_val(value.data(), link.u.val_size, nullptr, &file, &object);
    return file ? fmt::format("{}:{}", file, object) : "";
  }
  return {};
}

Dataset InputFile::dataset(const std::string& name, const std::string& key) const {
  const LibraryLock lock;
  const std::string place = fmt::format("{}:{}{}", path().string(), name.starts_with('/') ? "" : "/", name);
  if (Handle opened(H5Dopen2(**handle_, name.c_str(), H5P_DEFAULT)); opened.valid()) {
    Dataset dataset(std::move(opened), place, {stamp_});
    dataset.extend_to(unlimited_.shape_of(dataset));
    return dataset;
  }
  stamp_.require_unchanged();
  if (const std::string target = broken_link(name); !target.empty()) {
    refuse("{}: it is a link to {}, which is missing", place, target);
  }
  const std::vector<std::string> names = dataset_names();
  refuse("{}: there is no dataset \"{}\"{}; the file has {}", path().string(), name,
         key.empty() ? "" : " (" + key + ")", names.empty() ? "none" : list_some(names));
}

std::vector<std::string> InputFile::dataset_names() const {
  const LibraryLock lock;
  std::vector<std::string> names;
  const auto visit = [](hid_t root, const char* name, const H5L_info_t* /*link*/, void* found) -> herr_t {
    const Handle object(H5Oopen(root, name, H5P_DEFAULT));
    if (!object.valid() || H5Iget_type(*object) == H5I_DATASET) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    }
    return 0;
  };
  H5Lvisit(**handle_, H5_INDEX_NAME, H5_ITER_INC, visit, &names);
  return names;
}

bool InputFile::has_attribute(const std::string& name) const {
  const LibraryLock lock;
  return H5Aexists(**handle_, name.c_str()) > 0;
}

std::string InputFile::text_attribute(const std::string& name) const {
  return single_text_attribute(**handle_, name);
}

std::vector<double> InputFile::attribute(const std::string& name) const {
  return numeric_attribute(**handle_, name).as_doubles();
}

bool is_hdf5(const std::filesystem::path& path) {
  const LibraryLock lock;
  return H5Fis_hdf5(path.c_str()) > 0;
}

std::string library_version() {
  return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

}  // namespace ag::io
