#include "storage/hdf5/output_file.h"

#include <hdf5_hl.h>

#include "base/error.h"
#include "storage/hdf5/filters.h"
#include "storage/hdf5/handle.h"

namespace ag::storage::hdf5 {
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

OutputFile::OutputFile(const std::filesystem::path& path, Metadata metadata) : place_(path) {
  const LibraryLock lock;
  // The place is locked already, and on NFS the library's lock would meet that one.
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_file_locking(*access, false, true);
  if (metadata == Metadata::checksummed) H5Pset_libver_bounds(*access, H5F_LIBVER_V110, H5F_LIBVER_V110);
  const Handle properties = timeless(H5P_FILE_CREATE);
  file_ = std::make_unique<Handle>(H5Fcreate(place_.partial().c_str(), H5F_ACC_TRUNC, *properties, *access));
  check(file_->valid());
}

OutputFile::~OutputFile() = default;

void OutputFile::commit() {
  {
    const LibraryLock lock;
    for (Handle& dataset : chunked_) check(H5Dclose(dataset.release()) >= 0);
    check(H5Fclose(file_->release()) >= 0);
  }
  place_.commit();
}

void OutputFile::check(bool succeeded) const {
  if (succeeded) return;
  throw std::runtime_error(fmt::format("cannot write {}: {}", place_.path().string(), last_error()));
}

Handle OutputFile::create(const std::string& name, const Shape& shape, const Handle& type,
                          const Handle& properties) {
  // Groups that the library made on the way would record the time.
  for (size_t slash = name.find('/', 1); slash != std::string::npos; slash = name.find('/', slash + 1)) {
    const std::string group = name.substr(0, slash);
    if (H5Lexists(**file_, group.c_str(), H5P_DEFAULT) > 0) continue;
    check(Handle(H5Gcreate2(**file_, group.c_str(), H5P_DEFAULT, *timeless(H5P_GROUP_CREATE), H5P_DEFAULT))
              .valid());
  }
  const Handle space(H5Screate_simple(static_cast<int>(shape.size()), as_sizes(shape).data(), nullptr));
  Handle dataset(H5Dcreate2(**file_, name.c_str(), *type, *space, H5P_DEFAULT, *properties, H5P_DEFAULT));
  check(dataset.valid());
  return dataset;
}

Handle OutputFile::open(const std::string& name) const {
  return Handle(H5Dopen2(**file_, name.c_str(), H5P_DEFAULT));
}

void OutputFile::add_whole(const std::string& name, const Shape& shape, const Handle& type,
                           const void* values, Storage storage) {
  const Handle properties = timeless(H5P_DATASET_CREATE);
  if (storage == Storage::checksummed) {
    H5Pset_chunk(*properties, static_cast<int>(shape.size()), as_sizes(shape).data());
    H5Pset_fletcher32(*properties);
  }
  Handle dataset = create(name, shape, type, properties);
  check(H5Dwrite(*dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
  check(H5Dclose(dataset.release()) >= 0);
}

void OutputFile::add_whole(const std::string& name, const Shape& shape, Number number, const void* values,
                           Storage storage) {
  const LibraryLock lock;
  add_whole(name, shape, native_type(number), values, storage);
}

void OutputFile::add_text(const std::string& name, const std::string& text) {
  const LibraryLock lock;
  add_whole(name, {1}, string_type(text.size()), text.data(), Storage::checksummed);
}

void OutputFile::add_chunked(const std::string& name, const ChunkedLayout& layout) {
  const LibraryLock lock;
  const Handle type = native_type(layout.number);
  const Handle properties = timeless(H5P_DATASET_CREATE);
  H5Pset_chunk(*properties, static_cast<int>(layout.chunk.size()), as_sizes(layout.chunk).data());
  const auto level = static_cast<unsigned>(layout.compression.level);
  for (const Filter filter : layout.compression.filters(size_of(layout.number))) {
    // Readers understand gzip's levels up to 9.
    check((filter == Filter::shuffle ? H5Pset_shuffle(*properties)
           : filter == Filter::gzip  ? H5Pset_deflate(*properties, std::min(level, 9U))
                                     : H5Pset_filter(*properties, id_of(filter), 0, 1, &level)) >= 0);
  }
  int64_t fill = layout.fill.value_or(0);
  if (layout.fill) {
    H5Tconvert(H5T_NATIVE_INT64, *type, 1, &fill, nullptr, H5P_DEFAULT);
    H5Pset_fill_value(*properties, *type, &fill);
  }
  chunked_.push_back(create(name, layout.shape, type, properties));
  if (layout.fill) set_raw(name, "_FillValue", type, 1, &fill);
}

void OutputFile::write_chunk(size_t dataset, const Shape& origin, Bytes encoded) {
  const LibraryLock lock;
  check(H5Dwrite_chunk(*chunked_[dataset], H5P_DEFAULT, 0, as_sizes(origin).data(), encoded.size(),
                       encoded.data()) >= 0);
}

void OutputFile::make_scale(const std::string& name, const std::string& title) {
  const LibraryLock lock;
  check(H5DSset_scale(*open(name), title.c_str()) >= 0);
}

void OutputFile::attach_scale(const std::string& name, size_t dimension, const std::string& scale) {
  const LibraryLock lock;
  check(H5DSattach_scale(*open(name), *open(scale), dimension) >= 0);
}

void OutputFile::set_labels(const std::string& name, const std::string& letters) {
  const LibraryLock lock;
  const Handle dataset = open(name);
  for (size_t d = 0; d < letters.size(); ++d)
    check(H5DSset_label(*dataset, d, letters.substr(d, 1).c_str()) >= 0);
}

void OutputFile::set_raw(const std::string& object, const std::string& name, const Handle& type, size_t count,
                         const void* values) {
  const hsize_t length = count;
  const Handle space(count == 1 ? H5Screate(H5S_SCALAR) : H5Screate_simple(1, &length, nullptr));
  const Handle attribute(H5Acreate_by_name(**file_, object.c_str(), name.c_str(), *type, *space, H5P_DEFAULT,
                                           H5P_DEFAULT, H5P_DEFAULT));
  check(attribute.valid() && H5Awrite(*attribute, *type, values) >= 0);
}

void OutputFile::set_numbers(const std::string& object, const std::string& name, Number number, size_t count,
                             const void* values) {
  const LibraryLock lock;
  set_raw(object, name, native_type(number), count, values);
}

// Of variable length, which h5py gives as str.
void OutputFile::set_attribute(const std::string& object, const std::string& name, const std::string& text) {
  const LibraryLock lock;
  const char* letters = text.c_str();
  set_raw(object, name, string_type(H5T_VARIABLE), 1, &letters);
}

}  // namespace ag::storage::hdf5
