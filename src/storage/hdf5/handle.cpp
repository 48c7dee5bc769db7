#include "storage/hdf5/handle.h"

#include <memory>

#include "base/error.h"
#include "storage/hdf5/filters.h"

namespace ag::storage::hdf5 {
namespace {

std::recursive_mutex library_mutex;

// Where a file system has no flock, as with some Lustre and NFS mounts, the library refuses a file, and reads
// the source of a virtual dataset as fill values. So InputFile takes the locks in its place. Only this
// variable turns them off for linked files and sources too, and the library reads it once, on its first call
// about files.
void start_without_file_locks() {
  const char* setting = std::getenv(kLockingVariable);
  const std::string earlier = setting ? setting : "";
  setenv(kLockingVariable, "FALSE", 1);
  H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL);
  earlier.empty() ? unsetenv(kLockingVariable) : setenv(kLockingVariable, earlier.c_str(), 1);
}

[[noreturn]] void refuse_attribute_of(hid_t object) {
  const std::string cause = last_error();
  refuse("{}:{}: one of its attributes {}",
         text_from([&](char* text, size_t size) { return H5Fget_name(object, text, size); }),
         text_from([&](char* text, size_t size) { return H5Iget_name(object, text, size); }),
         explain_failure(cause));
}

}  // namespace

LibraryLock::LibraryLock() : lock_(library_mutex) {
  static bool started = false;
  thread_local bool silenced = false;
  // The library's own clean-up at exit crashes on a file that could not be closed, as on a full disk.
  if (!started) {
    H5dont_atexit();
    start_without_file_locks();
  }
  if (!std::exchange(silenced, true)) H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  if (!std::exchange(started, true)) register_filters();
}

Handle::~Handle() {
  if (!valid()) return;
  const LibraryLock lock;
  H5Idec_ref(id_);
}

Handle native_type(Number number) {
  const std::array types{H5T_NATIVE_INT8,  H5T_NATIVE_UINT8,  H5T_NATIVE_INT16, H5T_NATIVE_UINT16,
                         H5T_NATIVE_INT32, H5T_NATIVE_UINT32, H5T_NATIVE_INT64, H5T_NATIVE_UINT64,
                         H5T_NATIVE_FLOAT, H5T_NATIVE_FLOAT,  H5T_NATIVE_DOUBLE};
  Handle type(H5Tcopy(types.at(static_cast<size_t>(number))));
  if (number == Number::float16) {
    H5Tset_fields(*type, 15, 10, 5, 0, 10);
    H5Tset_size(*type, 2);
    H5Tset_ebias(*type, 15);
  }
  return type;
}

Shape shape_of_space(hid_t space) {
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::array<hsize_t, H5S_MAX_RANK> lengths{};
  const int rank = H5Sget_simple_extent_dims(space, lengths.data(), nullptr);
  return {lengths.begin(), lengths.begin() + std::max(rank, 0)};
}

bool attribute_exists(hid_t object, const std::string& name) {
  const LibraryLock lock;
  const htri_t exists = H5Aexists(object, name.c_str());
  if (exists < 0) refuse_attribute_of(object);
  return exists > 0;
}

size_t value_count_of_attribute(hid_t attribute) {
  return std::max<hssize_t>(0, H5Sget_simple_extent_npoints(*Handle(H5Aget_space(attribute))));
}

NumericAttribute numeric_attribute(hid_t object, const std::string& name) {
  const LibraryLock lock;
  if (!attribute_exists(object, name)) return {};
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  std::vector<long double> values(value_count_of_attribute(*attribute));
  if (H5Aread(*attribute, H5T_NATIVE_LDOUBLE, values.data()) < 0) return {};
  return {std::move(values), H5Tget_class(*Handle(H5Aget_type(*attribute))) != H5T_FLOAT};
}

std::vector<std::string> text_attributes(hid_t object, const std::string& name) {
  const LibraryLock lock;
  if (!attribute_exists(object, name)) return {};
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const Handle type(H5Aget_type(*attribute));
  if (H5Tget_class(*type) != H5T_STRING) return {};
  std::vector<std::string> texts(value_count_of_attribute(*attribute));
  if (H5Tis_variable_str(*type) > 0) {
    std::vector<char*> stored(texts.size());
    if (!stored.empty() && H5Aread(*attribute, *type, stored.data()) < 0) refuse_attribute_of(object);
    for (size_t i = 0; i < texts.size(); ++i) {
      texts[i] = stored[i] ? stored[i] : "";
      H5free_memory(stored[i]);
    }
    return texts;
  }
  const size_t length = H5Tget_size(*type);
  std::string stored(length * texts.size(), '\0');
  H5Aread(*attribute, *type, stored.data());
  for (size_t i = 0; i < texts.size(); ++i) {
    texts[i] = stored.substr(i * length, length);
    texts[i].resize(std::min(texts[i].find('\0'), length));
    // Fortran and h4toh5 pad with spaces.
    if (H5Tget_strpad(*type) == H5T_STR_SPACEPAD) texts[i].resize(texts[i].find_last_not_of(' ') + 1);
  }
  return texts;
}

std::string single_text_attribute(hid_t object, const std::string& name) {
  const std::vector<std::string> texts = text_attributes(object, name);
  return texts.size() == 1 ? texts.front() : "";
}

std::string explain_failure(const std::string& cause) {
  // The parts of the format that HDF5 1.12 and 2.0 gave new versions.
  const bool is_newer = !H5_VERSION_GE(2, 0, 0) && cause.starts_with("bad version") &&
                        std::ranges::any_of(std::array{"layout", "datatype", "VDS", "selection"},
                                            [&](const char* part) { return cause.find(part) != cause.npos; });
  if (!is_newer) return "cannot be read, and may be damaged: " + cause;
  return fmt::format(
      "is in a newer format than this build's HDF5 {}.{}.{} reads, as HDF5 2.0 writes under "
      "libver=\"latest\" "
      "({}); write the file without that option, or build anisogrid in its conda environment, which has a "
      "newer "
      "HDF5",
      H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE, cause);
}

std::string last_error() {
  std::string text;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* kept) -> herr_t {
    if (depth == 0) *static_cast<std::string*>(kept) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &text);
  // A failed system call is buried in a dump of its arguments.
  constexpr std::string_view kSystemMessage = "error message = '";
  const size_t found = text.find(kSystemMessage);
  if (found == std::string::npos) return text;
  const size_t start = found + kSystemMessage.size();
  return text.substr(start, text.find('\'', start) - start);
}

}  // namespace ag::storage::hdf5
