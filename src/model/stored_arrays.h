// What model files and checkpoints have in common: a format version, a config, and arrays with checksums.
#pragma once

#include <algorithm>

#include "base/error.h"
#include "config/config.h"
#include "io/input_file.h"
#include "io/output_file.h"

namespace ag {

enum class StoredKind { model, checkpoint };

void add_header(io::OutputFile& file, const Config& config);

// Refuses a file of another kind or of a newer format, and one that is damaged.
Config read_header(const io::InputFile& file, StoredKind kind, std::span<const std::string> overrides);

// Of a file whose header has been read.
int format_of(const io::InputFile& file);
Config read_stored_config(const io::InputFile& file, std::span<const std::string> overrides);

// An empty list is left out.
template <class T>
void add_list(io::OutputFile& file, const std::string& name, std::span<const T> values) {
  if (!values.empty()) file.add(name, {std::ssize(values)}, values, io::Storage::checksummed);
}

template <class T>
void read_array(const io::InputFile& file, const std::string& name, const io::Shape& shape,
                std::span<T> values) {
  const io::Dataset dataset = file.dataset(name);
  if (dataset.shape() != shape) {
    refuse("{}: it is {}, but the model needs {}", dataset.place(), io::describe(dataset.shape()),
           io::describe(shape));
  }
  dataset.read(values);
  // One bit tells float32 from uint32. An array that a user has put in its place is not chunked.
  if (std::is_floating_point_v<T> && dataset.number_type()->number < io::Number::float16 &&
      !io::chunk_shape(dataset).empty()) {
    dataset.fail_to_read("it holds integers");
  }
  if (!std::ranges::all_of(values, [](T value) { return std::isfinite(value); })) {
    refuse("{}: it holds NaN or infinity", dataset.place());
  }
}

template <class T>
std::vector<T> read_array(const io::InputFile& file, const std::string& name, const io::Shape& shape) {
  std::vector<T> values(io::value_count(shape));
  read_array<T>(file, name, shape, values);
  return values;
}

template <class T>
std::vector<T> read_list(const io::InputFile& file, const std::string& name, int length) {
  return read_array<T>(file, name, {length});
}

// Of a list that is no longer than a model's parameters may be.
int length_of(const io::InputFile& file, const std::string& name);

}  // namespace ag
