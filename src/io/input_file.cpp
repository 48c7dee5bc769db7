#include "io/input_file.h"

#include <fmt/ranges.h>

#include <hdf5_hl.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "io/handle.h"

namespace ag::io {
namespace {

std::vector<double> numeric_attribute(hid_t object, const std::string& name) {
  if (H5Aexists(object, name.c_str()) <= 0) return {};
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  std::vector<double> values(
      std::max<hssize_t>(0, H5Sget_simple_extent_npoints(*Handle(H5Aget_space(*attribute)))));
  if (H5Aread(*attribute, H5T_NATIVE_DOUBLE, values.data()) < 0) return {};
  return values;
}

void require_filters(hid_t dataset, const std::string& place) {
  const Handle properties(H5Dget_create_plist(dataset));
  for (int i = 0; i < H5Pget_nfilters(*properties); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(*properties, i, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr);
    if (H5Zfilter_avail(filter) <= 0) {
      refuse(
          "{}: it is compressed with HDF5 filter {} ({}), which is not installed; add its plugin to "
          "HDF5_PLUGIN_PATH",
          place, filter, name.data());
    }
  }
}

}  // namespace

std::string describe(const Shape& shape) {
  return shape.empty() ? "a scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

Dataset::Dataset(std::shared_ptr<const Handle> handle, std::string place)
    : handle_(std::move(handle)), place_(std::move(place)) {
  std::array<hsize_t, H5S_MAX_RANK> lengths{};
  const int rank = H5Sget_simple_extent_dims(*Handle(H5Dget_space(**handle_)), lengths.data(), nullptr);
  shape_.assign(lengths.begin(), lengths.begin() + std::max(rank, 0));
}

template <class T>
void Dataset::read(std::span<T> values, std::optional<Slice> slice) const {
  const H5T_class_t kind = H5Tget_class(*Handle(H5Dget_type(**handle_)));
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM) {
    refuse("{}: it does not hold plain numbers", place_);
  }
  require_filters(**handle_, place_);
  const Handle stored(H5Dget_space(**handle_));
  std::vector<hsize_t> counts(shape_.begin(), shape_.end());
  if (slice) {
    std::vector<hsize_t> start(counts.size());
    start[slice->dimension] = slice->index;
    counts[slice->dimension] = 1;
    H5Sselect_hyperslab(*stored, H5S_SELECT_SET, start.data(), nullptr, counts.data(), nullptr);
  }
  if (H5Sget_select_npoints(*stored) != std::ssize(values)) refuse("{}: it is empty", place_);
  const Handle memory(H5Screate_simple(static_cast<int>(counts.size()), counts.data(), nullptr));
  if (H5Dread(**handle_, native_type<T>(), *memory, *stored, H5P_DEFAULT, values.data()) < 0) {
    refuse("{}: it cannot be read, and may be damaged: {}", place_, last_error());
  }
}

template void Dataset::read(std::span<float>, std::optional<Slice>) const;
template void Dataset::read(std::span<double>, std::optional<Slice>) const;
template void Dataset::read(std::span<int64_t>, std::optional<Slice>) const;

std::string Dataset::read_text() const {
  const Handle type(H5Dget_type(**handle_));
  const size_t length = H5Tget_size(*type);
  if (H5Tget_class(*type) != H5T_STRING || H5Tis_variable_str(*type) != 0 || shape_ != Shape{1} ||
      length > kLargestConfigBytes) {
    refuse("{}: it is not one string of fixed length", place_);
  }
  std::string text(length, '\0');
  if (H5Dread(**handle_, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, text.data()) < 0) {
    refuse("{}: it cannot be read, and may be damaged: {}", place_, last_error());
  }
  return text.substr(0, text.find('\0'));
}

std::vector<double> Dataset::attribute(const std::string& name) const {
  return numeric_attribute(**handle_, name);
}

std::string Dataset::text_attribute(const std::string& name) const {
  if (H5Aexists(**handle_, name.c_str()) <= 0) return {};
  const Handle attribute(H5Aopen(**handle_, name.c_str(), H5P_DEFAULT));
  const Handle type(H5Aget_type(*attribute));
  if (H5Tget_class(*type) != H5T_STRING ||
      H5Sget_simple_extent_npoints(*Handle(H5Aget_space(*attribute))) != 1) {
    return {};
  }
  if (H5Tis_variable_str(*type) > 0) {
    char* stored = nullptr;
    H5Aread(*attribute, *type, &stored);
    std::string text = stored ? stored : "";
    H5free_memory(stored);
    return text;
  }
  std::string text(H5Tget_size(*type), '\0');
  H5Aread(*attribute, *type, text.data());
  return text.substr(0, text.find('\0'));
}

std::optional<Dataset> Dataset::scale(size_t dimension) const {
  if (H5Aexists(**handle_, "DIMENSION_LIST") <= 0) return {};
  Handle first;
  const auto keep = [](hid_t /*dataset*/, unsigned /*dimension*/, hid_t scale, void* kept) -> herr_t {
    *static_cast<Handle*>(kept) = Handle(H5Oopen(scale, ".", H5P_DEFAULT));
    return 1;
  };
  H5DSiterate_scales(**handle_, static_cast<unsigned>(dimension), nullptr, keep, &first);
  if (!first.valid()) return {};
  return Dataset(std::make_shared<Handle>(std::move(first)),
                 fmt::format("{}, scale of dimension {}", place_, dimension));
}

InputFile::InputFile(std::filesystem::path path) : path_(std::move(path)) {
  start_library();
  Handle file(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  if (!file.valid()) {
    const std::string cause = last_error();
    refuse("{}: {}", path_.string(),
           H5Fis_hdf5(path_.c_str()) == 0 ? "it is not an HDF5 file" : "it cannot be opened: " + cause);
  }
  handle_ = std::make_shared<Handle>(std::move(file));
}

bool InputFile::has(const std::string& name) const {
  return Handle(H5Oopen(**handle_, name.c_str(), H5P_DEFAULT)).valid();
}

Dataset InputFile::dataset(const std::string& name, const std::string& key) const {
  Handle dataset(H5Dopen2(**handle_, name.c_str(), H5P_DEFAULT));
  if (!dataset.valid()) {
    const std::vector<std::string> names = dataset_names();
    refuse("{}: there is no dataset \"{}\"{}; the file has {}", path_.string(), name,
           key.empty() ? "" : " (" + key + ")", names.empty() ? "none" : list_some(names));
  }
  return {std::make_shared<Handle>(std::move(dataset)),
          fmt::format("{}:{}{}", path_.string(), name.starts_with('/') ? "" : "/", name)};
}

std::vector<std::string> InputFile::dataset_names() const {
  std::vector<std::string> names;
  const auto visit = [](hid_t root, const char* name, const H5L_info_t* /*link*/, void* found) -> herr_t {
    if (Handle(H5Dopen2(root, name, H5P_DEFAULT)).valid()) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    }
    return 0;
  };
  H5Lvisit(**handle_, H5_INDEX_NAME, H5_ITER_INC, visit, &names);
  return names;
}

std::vector<double> InputFile::attribute(const std::string& name) const {
  return numeric_attribute(**handle_, name);
}

}  // namespace ag::io
