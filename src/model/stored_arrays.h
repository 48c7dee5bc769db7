// What model files and checkpoints have in common: a format version, a config, and arrays with checksums.
#pragma once

#include <algorithm>

#include "base/error.h"
#include "config/config.h"
#include "storage/hdf5/input_file.h"
#include "storage/hdf5/output_file.h"

namespace ag {

namespace hdf5 = storage::hdf5;

enum class StoredKind { model, checkpoint };

void add_header(hdf5::OutputFile& file, const Config& config);

// Refuses a file of another kind or of a newer format, and one that is damaged.
Config read_header(const hdf5::InputFile& file, StoredKind kind, std::span<const std::string> overrides);

// Of a file whose header has been read.
int format_of(const hdf5::InputFile& file);
Config read_stored_config(const hdf5::InputFile& file, std::span<const std::string> overrides);

// An empty list is left out.
template <class T>
void add_list(hdf5::OutputFile& file, const std::string& name, std::span<const T> values) {
  if (!values.empty()) file.add(name, {std::ssize(values)}, values, hdf5::Storage::checksummed);
}

template <class T>
void read_array(const hdf5::InputFile& file, const std::string& name, const storage::Shape& shape,
                std::span<T> values) {
  const hdf5::Dataset dataset = file.dataset(name);
  if (dataset.shape() != shape) {
    refuse("{}: it is {}, but the model needs {}", dataset.place(), storage::describe(dataset.shape()),
           storage::describe(shape));
  }
  dataset.read(values);
  // One bit tells float32 from uint32. An array that a user has put in its place is not chunked.
  if (std::is_floating_point_v<T> && dataset.number_type()->number < storage::Number::float16 &&
      !hdf5::chunk_shape(dataset).empty()) {
    dataset.fail_to_read("it holds integers");
  }
  if (!std::ranges::all_of(values, [](T value) { return std::isfinite(value); })) {
    refuse("{}: it holds NaN or infinity", dataset.place());
  }
}

template <class T>
std::vector<T> read_array(const hdf5::InputFile& file, const std::string& name, const storage::Shape& shape) {
  std::vector<T> values(storage::value_count(shape));
  read_array<T>(file, name, shape, values);
  return values;
}

template <class T>
std::vector<T> read_list(const hdf5::InputFile& file, const std::string& name, int length) {
  return read_array<T>(file, name, {length});
}

// Of a list that is no longer than a model's parameters may be.
int length_of(const hdf5::InputFile& file, const std::string& name);

}  // namespace ag
