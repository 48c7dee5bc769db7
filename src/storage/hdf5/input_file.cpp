#include "storage/hdf5/input_file.h"

#include <sys/file.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "base/text.h"
#include "storage/hdf5/handle.h"

namespace ag::storage::hdf5 {
namespace {

// What a file that is not HDF5 is, by its first bytes, and how to make HDF5 of it.
std::string what_else(const std::filesystem::path& path) {
  using namespace std::string_view_literals;
  constexpr const char* kRename = "give it the extension of that format";
  constexpr std::tuple<std::string_view, const char*, const char*> kFormats[] = {
      {"MATLAB 5.0", "a MATLAB file of version 7 or earlier", "load it in MATLAB, and save it with '-v7.3'"},
      {"CDF", "a NetCDF-3 file", "convert it with nccopy -k nc4 OLD.nc NEW.nc"},
      {"\x0E\x03\x13\x01", "an HDF4 file", "convert it with h4toh5"},
      {"II*\0"sv, "a TIFF file", kRename},
      {"II+\0"sv, "a TIFF file", kRename},
      {"MM\0"sv, "a TIFF file", kRename},
      {"\x93NUMPY", "a NumPy file", kRename},
      {"\x1F\x8B", "a gzip file", "unpack it"},
      {"version https://git-lfs", "a Git LFS pointer", "fetch the file with git lfs pull"}};
  std::string start(32, '\0');
  if (std::ifstream(path).read(start.data(), std::ssize(start)).gcount() == 0) return "it is empty";
  for (const auto& [magic, name, remedy] : kFormats) {
    if (start.starts_with(magic)) return fmt::format("it is {}, not an HDF5 file; {}", name, remedy);
  }
  return "it is not an HDF5 file";
}

// The lock that HDF5's writers respect. A file system that has no locks is no reason to stop.
void lock_against_writers(int descriptor, const std::filesystem::path& path) {
  const char* setting = std::getenv(kLockingVariable);
  if (setting && (std::strcmp(setting, "FALSE") == 0 || std::strcmp(setting, "0") == 0)) return;
  if (flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    refuse("{}: another program has it open for writing; close it there", path.string());
}

// It lasts for as long as the library has the object's file open.
void lock_file_of(hid_t object, const std::filesystem::path& path) {
  void* descriptor = nullptr;
  if (H5Fget_vfd_handle(*Handle(H5Iget_file_id(object)), H5P_DEFAULT, &descriptor) >= 0)
    lock_against_writers(*static_cast<int*>(descriptor), path);
}

[[noreturn]] void refuse_to_open(const std::filesystem::path& path, const std::string& cause) {
  // A file that is still being written may look damaged in any way.
  if (const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose); file) {
    lock_against_writers(fileno(file.get()), path);
  } else {
    refuse("{}: it cannot be opened: {}", path.string(), std::strerror(errno));
  }
  if (cause.starts_with("file is already open for write")) {
    refuse(
        "{}: another program has it open for writing, or ended without closing it; close it there, or run "
        "h5clear -s on it",
        path.string());
  }
  if (H5Fis_hdf5(path.c_str()) == 0) refuse("{}: {}", path.string(), what_else(path));
  if (cause.starts_with("truncated file"))
    refuse("{}: it is truncated, as by a copy that did not finish ({})", path.string(), cause);
  refuse("{}: it cannot be opened: {}", path.string(), cause);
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
  if (!file.valid()) refuse_to_open(path(), last_error());
  lock_file_of(*file, path());
  handle_ = std::make_shared<Handle>(std::move(file));
}

bool InputFile::has(const std::string& name) const {
  const LibraryLock lock;
  return Handle(H5Oopen(**handle_, name.c_str(), H5P_DEFAULT)).valid();
}

// Refuses with the cause if something on the way to `name` is there, but cannot be opened. `links` counts
// those that were followed to get here.
void InputFile::refuse_broken_way(const std::string& name, const std::string& place, int links) const {
  constexpr int kMostLinks = 16;
  if (links > kMostLinks) refuse("{}: it is a link that leads in a circle", place);
  std::filesystem::path way = "/";
  for (const std::filesystem::path& part : std::filesystem::path(name).relative_path()) {
    const Handle object(H5Oopen(**handle_, (way /= part).c_str(), H5P_DEFAULT));
    if (object.valid() && H5Iget_type(*object) != H5I_GROUP) return;
    if (object.valid()) continue;
    const std::string cause = last_error();
    H5L_info_t link{};
    if (H5Lexists(**handle_, way.c_str(), H5P_DEFAULT) == 0) return;
    if (H5Lget_info(**handle_, way.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD)
      refuse("{}: it {}", place, explain_failure(cause));
    std::vector<char> value(link.u.val_size + 1);
    H5Lget_val(**handle_, way.c_str(), value.data(), link.u.val_size, H5P_DEFAULT);
    if (link.type == H5L_TYPE_SOFT) {
      refuse_broken_way(way.parent_path() / value.data(), place, links + 1);
      refuse("{}: it is a link to {}, which is missing", place, value.data());
    }
    const char* file = "";
    const char* target = "";
    H5Lunpack_elink_val(value.data(), link.u.val_size, nullptr, &file, &target);
    if (const std::optional<std::filesystem::path> other =
            find_linked_file(file, path(), "HDF5_EXT_PREFIX")) {
      const std::string problem = input_error_of([&] {
        InputFile(*other).refuse_broken_way(target, fmt::format("{}:{}", other->string(), target), links + 1);
      });
      if (!problem.empty() && links > 0) throw InputError(problem);
      if (!problem.empty()) refuse("{}: it is a link to what cannot be read: {}", place, problem);
    }
    refuse("{}: it is a link to {}:{}, which is missing", place, file, target);
  }
}

Dataset InputFile::dataset(const std::string& name, const std::string& key) const {
  const LibraryLock lock;
  const std::string place = fmt::format("{}:{}{}", path().string(), name.starts_with('/') ? "" : "/", name);
  if (Handle opened(H5Dopen2(**handle_, name.c_str(), H5P_DEFAULT)); opened.valid()) {
    Dataset dataset(std::move(opened), place, {stamp_});
    if (dataset.file() != path()) lock_file_of(*dataset.handle(), dataset.file());
    dataset.extend_to(unlimited_.shape_of(dataset));
    return dataset;
  }
  stamp_.require_unchanged();
  refuse_broken_way(name, place, 0);
  const std::vector<std::string> names = dataset_names();
  refuse("{}: there is no dataset \"{}\"{}{}; the file has {}", path().string(), name,
         key.empty() ? "" : " (" + key + ")", has(name) ? ", but a group of that name" : "",
         names.empty() ? "none" : list_some(names));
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

std::vector<double> InputFile::attribute(const std::string& name, const std::string& owner) const {
  const LibraryLock lock;
  const Handle object(H5Oopen(**handle_, owner.empty() ? "/" : owner.c_str(), H5P_DEFAULT));
  return object.valid() ? numeric_attribute(*object, name).as_doubles() : std::vector<double>();
}

std::vector<std::string> InputFile::attribute_texts(const std::string& name, const std::string& owner) const {
  const LibraryLock lock;
  const Handle object(H5Oopen(**handle_, owner.empty() ? "/" : owner.c_str(), H5P_DEFAULT));
  return object.valid() ? text_attributes(*object, name) : std::vector<std::string>();
}

std::vector<std::string> InputFile::attribute_names(const std::string& owner) const {
  const LibraryLock lock;
  const Handle object(H5Oopen(**handle_, owner.empty() ? "/" : owner.c_str(), H5P_DEFAULT));
  std::vector<std::string> names;
  const auto visit = [](hid_t /*object*/, const char* name, const H5A_info_t* /*info*/,
                        void* found) -> herr_t {
    static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    return 0;
  };
  if (object.valid()) H5Aiterate2(*object, H5_INDEX_NAME, H5_ITER_INC, nullptr, visit, &names);
  return names;
}

std::optional<std::filesystem::path> find_linked_file(const std::filesystem::path& name,
                                                      const std::filesystem::path& own_file,
                                                      const char* prefix_variable) {
  namespace fs = std::filesystem;
  if (name == ".") return own_file;
  const fs::path relative = name.is_absolute() ? name.filename() : name;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  const char* prefixes = std::getenv(prefix_variable);
  std::istringstream list(prefixes ? prefixes : "");
  for (std::string prefix; std::getline(list, prefix, ':');) {
    constexpr std::string_view kOrigin = "${ORIGIN}";
    if (prefix.starts_with(kOrigin)) prefix.replace(0, kOrigin.size(), fs::absolute(own_file).parent_path());
    places.push_back(prefix / relative);
  }
  std::error_code ignored;
  places.insert(places.end(), {own_file.parent_path() / relative, relative,
                               fs::weakly_canonical(own_file, ignored).parent_path() / relative});
  for (const fs::path& place : places) {
    if (fs::exists(place, ignored)) return place;
  }
  return {};
}

bool is_hdf5(const std::filesystem::path& path) {
  const LibraryLock lock;
  return H5Fis_hdf5(path.c_str()) > 0;
}

std::string library_version() {
  return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

}  // namespace ag::storage::hdf5
