#include "io/output_file.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "io/handle.h"

namespace ag::io {
namespace {

Handle string_type(size_t length) {
  Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(*type, length);
  H5Tset_cset(*type, H5T_CSET_UTF8);
  H5Tset_strpad(*type, H5T_STR_NULLPAD);
  return type;
}

// Without times, equal contents make equal files.
Handle timeless(hid_t property_class) {
  Handle properties(H5Pcreate(property_class));
  H5Pset_obj_track_times(*properties, false);
  return properties;
}

}  // namespace

void OutputFile::write(const std::filesystem::path& path, const std::function<void(OutputFile&)>& fill) {
  start_library();
  write_atomically(path, [&](const std::filesystem::path& partial) {
    Handle handle(H5Fcreate(partial.c_str(), H5F_ACC_TRUNC, *timeless(H5P_FILE_CREATE), H5P_DEFAULT));
    OutputFile file(path, handle);
    file.check(handle.valid());
    fill(file);
    file.check(H5Fclose(handle.release()) >= 0);
  });
}

void OutputFile::check(bool succeeded) const {
  if (!succeeded) throw std::runtime_error(fmt::format("cannot write {}: {}", path_.string(), last_error()));
}

void OutputFile::add_raw(const std::string& name, const Shape& shape, hid_t type, const void* values,
                         Storage storage, const void* fill) {
  const std::vector<hsize_t> lengths(shape.begin(), shape.end());
  const auto rank = static_cast<int>(lengths.size());
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(*links, 1);
  const Handle properties = timeless(H5P_DATASET_CREATE);
  if (storage == Storage::checksummed) {
    H5Pset_chunk(*properties, rank, lengths.data());
    H5Pset_fletcher32(*properties);
  }
  if (fill) H5Pset_fill_value(*properties, type, fill);
  const Handle space(H5Screate_simple(rank, lengths.data(), nullptr));
  Handle dataset(H5Dcreate2(*file_, name.c_str(), type, *space, *links, *properties, H5P_DEFAULT));
  check(dataset.valid() && H5Dwrite(*dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
  check(H5Dclose(dataset.release()) >= 0);
  if (fill) set_raw(name, "_FillValue", type, 1, fill);
}

void OutputFile::set_raw(const std::string& object, const std::string& name, hid_t type, size_t count,
                         const void* values) {
  const hsize_t length = count;
  const Handle space(count == 1 ? H5Screate(H5S_SCALAR) : H5Screate_simple(1, &length, nullptr));
  const Handle attribute(H5Acreate_by_name(*file_, object.c_str(), name.c_str(), type, *space, H5P_DEFAULT,
                                           H5P_DEFAULT, H5P_DEFAULT));
  check(attribute.valid() && H5Awrite(*attribute, type, values) >= 0);
}

template <class T>
void OutputFile::add(const std::string& name, const Shape& shape, std::span<const T> values, Storage storage,
                     std::optional<T> fill) {
  add_raw(name, shape, native_type<T>(), values.data(), storage, fill ? &*fill : nullptr);
}

template <class T>
void OutputFile::set_attribute(const std::string& object, const std::string& name,
                               std::span<const T> values) {
  set_raw(object, name, native_type<T>(), values.size(), values.data());
}

void OutputFile::add_text(const std::string& name, const std::string& text) {
  add_raw(name, {1}, *string_type(text.size()), text.data(), Storage::checksummed, nullptr);
}

void OutputFile::set_attribute(const std::string& object, const std::string& name, const std::string& text) {
  set_raw(object, name, *string_type(text.size()), 1, text.data());
}

template void OutputFile::add(const std::string&, const Shape&, std::span<const float>, Storage,
                              std::optional<float>);
template void OutputFile::add(const std::string&, const Shape&, std::span<const double>, Storage,
                              std::optional<double>);
template void OutputFile::add(const std::string&, const Shape&, std::span<const uint8_t>, Storage,
                              std::optional<uint8_t>);
template void OutputFile::add(const std::string&, const Shape&, std::span<const uint16_t>, Storage,
                              std::optional<uint16_t>);
template void OutputFile::add(const std::string&, const Shape&, std::span<const int64_t>, Storage,
                              std::optional<int64_t>);
template void OutputFile::set_attribute(const std::string&, const std::string&, std::span<const double>);
template void OutputFile::set_attribute(const std::string&, const std::string&, std::span<const int64_t>);

}  // namespace ag::io
