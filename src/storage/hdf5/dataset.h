// An open dataset, and what its file says of it. Every failure is an InputError that names it and the cause.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "storage/file_stamp.h"
#include "storage/number_type.h"
#include "storage/shape.h"

namespace ag::storage::hdf5 {

class Handle;

class Dataset {
 public:
  using Identity = std::array<unsigned long, 4>;

  // `stamps` are of the files that were opened on the way to it.
  Dataset(Handle handle, std::string place, std::vector<FileStamp> stamps);

  const Handle& handle() const { return *handle_; }

  // "file.h5:/name", for messages.
  const std::string& place() const { return place_; }

  // A NetCDF variable may be stored shorter than it is along an unlimited dimension. The rest is missing.
  const Shape& shape() const { return shape_; }
  const Shape& stored_shape() const { return stored_shape_; }
  void extend_to(Shape shape) { shape_ = std::move(shape); }

  const std::vector<FileStamp>& stamps() const { return stamps_; }
  void require_unchanged() const;

  // The file that holds it, which an external link may have led to, and the last part of its name there.
  std::filesystem::path file() const;
  std::string name() const;

  // Whatever the names that the two were opened by.
  Identity identity() const;
  bool is(const Dataset& other) const { return identity() == other.identity(); }

  // Booleans and enums are their integers. Nothing for strings, references and records.
  std::optional<NumberType> number_type() const;

  // "big-endian int16", and "chunks of 8x64x64, shuffle, gzip"
  std::string describe_type() const;
  std::string describe_storage() const;

  // All of a small dataset, as it is stored. T is float, double or int64_t.
  template <class T>
  void read(std::span<T> values) const;
  std::string read_text() const;

  bool has_attribute(const std::string& name) const;

  // Empty if the attribute is absent or of the other kind.
  std::vector<double> attribute(const std::string& name) const;
  std::string text_attribute(const std::string& name) const;

  bool is_scale() const { return text_attribute("CLASS") == "DIMENSION_SCALE"; }

  // The first dimension scale that is attached there. NetCDF also has scales that only name a dimension.
  std::optional<Dataset> scale(size_t dimension) const;
  bool holds_coordinates() const;
  bool only_names_a_dimension() const;

  std::string label(size_t dimension) const;

  [[noreturn]] void fail_to_read(const std::string& cause) const;

 private:
  std::shared_ptr<const Handle> handle_;
  std::string place_;
  std::vector<FileStamp> stamps_;
  Shape stored_shape_;
  Shape shape_;
};

// Empty unless the dataset is chunked.
Shape chunk_shape(const Dataset& dataset);

}  // namespace ag::storage::hdf5
