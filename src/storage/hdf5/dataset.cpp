#include "storage/hdf5/dataset.h"

#include <hdf5_hl.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "storage/cf_coordinates.h"
#include "storage/hdf5/filters.h"
#include "storage/hdf5/handle.h"

namespace ag::storage::hdf5 {
namespace {

std::optional<NumberType> real_type(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ENUM) return real_type(*Handle(H5Tget_super(type)));
  // PyTables stores booleans as bit fields.
  if (kind == H5T_BITFIELD && H5Tget_size(type) == 1) return NumberType{Number::uint8};
  if (kind != H5T_INTEGER && kind != H5T_FLOAT) return {};
  const Handle native_order(H5Tcopy(type));
  H5Tset_order(*native_order, H5Tget_order(H5T_NATIVE_INT));
  for (size_t i = 0; i < kNumberNames.size(); ++i) {
    const auto number = static_cast<Number>(i);
    if (size_of(number) != H5Tget_size(type) || H5Tequal(*native_order, *native_type(number)) <= 0) continue;
    return NumberType{.number = number, .swapped = size_of(number) > 1 && H5Tequal(type, *native_order) <= 0};
  }
  return NumberType{.converted = true};
}

// The type of both halves of a complex number, as HDF5 2, h5py, MATLAB, NetCDF and Octave store one.
Handle half_of_complex(hid_t type) {
#if H5_VERSION_GE(2, 0, 0)
  if (H5Tget_class(type) == H5T_COMPLEX) return Handle(H5Tget_super(type));
#endif
  if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return Handle();
  const auto names_half = [&](unsigned member, std::string_view word) {
    char* stored = H5Tget_member_name(type, member);
    const std::string name = lower_case(stored);
    H5free_memory(stored);
    return word.starts_with(name) && 2 * H5Tget_member_offset(type, member) == member * H5Tget_size(type);
  };
  Handle real(H5Tget_member_type(type, 0));
  const bool complex = names_half(0, "real") && names_half(1, "imaginary") &&
                       H5Tequal(*real, *Handle(H5Tget_member_type(type, 1))) > 0 &&
                       2 * H5Tget_size(*real) == H5Tget_size(type);
  return complex ? std::move(real) : Handle();
}

Dataset::Identity identity_at(hid_t start, const char* path) {
  H5G_stat_t status{};
  H5Gget_objinfo(start, path, true, &status);
  return {status.fileno[0], status.fileno[1], status.objno[0], status.objno[1]};
}

using ObjectPaths = std::map<Dataset::Identity, std::string>;

// The first of each object in the file that holds this one.
ObjectPaths paths_beside(hid_t object) {
  ObjectPaths paths;
  const auto visit = [](hid_t root, const char* path, const H5L_info_t* link, void* found) -> herr_t {
    if (link->type == H5L_TYPE_HARD)
      static_cast<ObjectPaths*>(found)->try_emplace(identity_at(root, path), path);
    return 0;
  };
  H5Lvisit(*Handle(H5Gopen2(object, "/", H5P_DEFAULT)), H5_INDEX_NAME, H5_ITER_NATIVE, visit, &paths);
  return paths;
}

}  // namespace

Dataset::Dataset(Handle handle, std::string place, std::vector<FileStamp> stamps)
    : handle_(std::make_shared<Handle>(std::move(handle))),
      place_(std::move(place)),
      stamps_(std::move(stamps)) {
  const LibraryLock lock;
  shape_ = stored_shape_ = shape_of_space(*Handle(H5Dget_space(**handle_)));
  // An external link has led to another file.
  if (const std::filesystem::path holder = file(); holder != stamps_.back().path())
    stamps_.emplace_back(holder);
}

void Dataset::require_unchanged() const {
  for (const FileStamp& stamp : stamps_) stamp.require_unchanged();
}

std::filesystem::path Dataset::file() const {
  const LibraryLock lock;
  return text_from([&](char* text, size_t size) { return H5Fget_name(**handle_, text, size); });
}

// A scale is opened without a name, and H5Iget_name would search the whole file for each one. So the last
// file's names are kept. The library numbers a file anew whenever it is opened.
std::string Dataset::name() const {
  const LibraryLock lock;
  static ObjectPaths paths;
  const Identity own = identity();
  if (!paths.contains(own)) paths = paths_beside(**handle_);
  const std::string& path = paths[own];
  return path.substr(path.rfind('/') + 1);
}

Dataset::Identity Dataset::identity() const {
  const LibraryLock lock;
  return identity_at(**handle_, ".");
}

std::optional<NumberType> Dataset::number_type() const {
  const LibraryLock lock;
  const Handle type(H5Dget_type(**handle_));
  const Handle half = half_of_complex(*type);
  std::optional<NumberType> found = real_type(half.valid() ? *half : *type);
  if (!found || !half.valid()) return found;
  found->parts = 2;
  return found->converted ? std::nullopt : found;
}

std::string Dataset::describe_type() const {
  const LibraryLock lock;
  const Handle stored(H5Dget_type(**handle_));
  const H5T_class_t kind = H5Tget_class(*stored);
  const std::optional<NumberType> type = number_type();
  if (!type) return kind == H5T_STRING ? "text" : "no plain number";
  if (type->converted) {
    return fmt::format("{}-bit {}", H5Tget_precision(*stored), kind == H5T_FLOAT ? "float" : "integer");
  }
  return describe(*type, kind == H5T_ENUM);
}

std::string Dataset::describe_storage() const {
  const LibraryLock lock;
  const Handle properties(H5Dget_create_plist(**handle_));
  if (H5Pget_layout(*properties) == H5D_VIRTUAL) return "virtual";
  if (H5Pget_layout(*properties) != H5D_CHUNKED) return "contiguous";
  std::string text = "chunks of " + describe(chunk_shape(*this));
  for (const H5Z_filter_t filter : filters_of(*properties)) text += ", " + filter_name(filter);
  return text;
}

template <class T>
void Dataset::read(std::span<T> values) const {
  const LibraryLock lock;
  if (const std::optional<NumberType> type = number_type(); !type || type->parts != 1) {
    refuse("{}: it does not hold plain numbers", place_);
  }
  if (value_count(stored_shape_) != std::ssize(values))
    refuse("{}: it is {}", place_, describe(stored_shape_));
  require_filters(*Handle(H5Dget_create_plist(**handle_)), place_);
  const Handle type = native_type(number_of<T>());
  if (H5Dread(**handle_, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) < 0) fail_to_read(last_error());
  require_unchanged();
}

template void Dataset::read(std::span<float>) const;
template void Dataset::read(std::span<double>) const;
template void Dataset::read(std::span<int64_t>) const;

std::string Dataset::read_text() const {
  const LibraryLock lock;
  const Handle type(H5Dget_type(**handle_));
  const size_t length = H5Tget_size(*type);
  if (H5Tget_class(*type) != H5T_STRING || H5Tis_variable_str(*type) != 0 || shape_ != Shape{1} ||
      length > kLargestConfigBytes) {
    refuse("{}: it is not one string of fixed length", place_);
  }
  std::string text(length, '\0');
  if (H5Dread(**handle_, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, text.data()) < 0) fail_to_read(last_error());
  require_unchanged();
  return text.substr(0, text.find('\0'));
}

bool Dataset::has_attribute(const std::string& name) const { return attribute_exists(**handle_, name); }

std::vector<double> Dataset::attribute(const std::string& name) const {
  return numeric_attribute(**handle_, name).as_doubles();
}

std::string Dataset::text_attribute(const std::string& name) const {
  return single_text_attribute(**handle_, name);
}

std::optional<Dataset> Dataset::scale(size_t dimension) const {
  const LibraryLock lock;
  if (!has_attribute("DIMENSION_LIST")) return {};
  Handle first;
  const auto keep = [](hid_t /*dataset*/, unsigned /*dimension*/, hid_t scale, void* kept) -> herr_t {
    *static_cast<Handle*>(kept) = Handle(H5Oopen(scale, ".", H5P_DEFAULT));
    return 1;
  };
  H5DSiterate_scales(**handle_, static_cast<unsigned>(dimension), nullptr, keep, &first);
  if (!first.valid()) return {};
  return Dataset(std::move(first), fmt::format("{}, scale of dimension {}", place_, dimension), stamps_);
}

bool Dataset::holds_coordinates() const {
  return shape_.size() == 1 && shape_[0] <= kLongestCoordinate && number_type() &&
         number_type()->parts == 1 && !only_names_a_dimension();
}

bool Dataset::only_names_a_dimension() const {
  return text_attribute("NAME").starts_with("This is a netCDF dimension but not a netCDF variable");
}

std::string Dataset::label(size_t dimension) const {
  const std::vector<std::string> labels = text_attributes(**handle_, "DIMENSION_LABELS");
  return labels.size() == shape_.size() ? labels[dimension] : "";
}

void Dataset::fail_to_read(const std::string& cause) const {
  require_unchanged();
  refuse("{}: it cannot be read, and may be damaged: {}", place_, cause);
}

Shape chunk_shape(const Dataset& dataset) {
  const LibraryLock lock;
  std::array<hsize_t, H5S_MAX_RANK> lengths{};
  const int rank =
      H5Pget_chunk(*Handle(H5Dget_create_plist(*dataset.handle())), H5S_MAX_RANK, lengths.data());
  return {lengths.begin(), lengths.begin() + std::max(rank, 0)};
}

}  // namespace ag::storage::hdf5
