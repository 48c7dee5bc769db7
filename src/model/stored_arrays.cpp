#include "model/stored_arrays.h"

#include "base/limits.h"
#include "config/reader.h"
#include "config/writer.h"
#include "storage/hdf5/integrity.h"

namespace ag {
namespace {

constexpr int64_t kFormatVersion = 2;

}  // namespace

void add_header(hdf5::OutputFile& file, const Config& config) {
  file.set_attribute<int64_t>("/", "format_version", {&kFormatVersion, 1});
  file.add_text("/config", format_config(config, file.path().parent_path()));
}

Config read_header(const hdf5::InputFile& file, StoredKind kind, std::span<const std::string> overrides) {
  const std::string path = file.path().string();
  const char* name = kind == StoredKind::model ? "model" : "checkpoint";
  const std::vector<double> version = file.attribute("format_version");
  if (version.size() == 1 && version[0] > kFormatVersion) {
    refuse("{}: it has {} format {}, and this anisogrid reads up to format {}; use a newer release", path,
           name, version[0], kFormatVersion);
  }
  if (version.size() != 1 || !(version[0] >= 1) || !file.has("/config") ||
      file.has("/progress") != (kind == StoredKind::checkpoint)) {
    refuse("{}: it is not an anisogrid {}, such as RUN/{}.h5", path, name, name);
  }
  hdf5::require_intact(file, format_of(file) == 1 ? hdf5::Metadata::plain : hdf5::Metadata::checksummed);
  return read_stored_config(file, overrides);
}

int format_of(const hdf5::InputFile& file) {
  return static_cast<int>(file.attribute("format_version").at(0));
}

Config read_stored_config(const hdf5::InputFile& file, std::span<const std::string> overrides) {
  return parse_config(file.dataset("/config").read_text(), file.path().string() + ":config", overrides,
                      ConfigUse::apply);
}

int length_of(const hdf5::InputFile& file, const std::string& name) {
  const hdf5::Dataset dataset = file.dataset(name);
  if (dataset.shape().size() != 1 || dataset.shape()[0] < 0 || dataset.shape()[0] > kMostParameters) {
    refuse("{}: it is {}, which is no list that the program writes", dataset.place(),
           storage::describe(dataset.shape()));
  }
  return static_cast<int>(dataset.shape()[0]);
}

}  // namespace ag
