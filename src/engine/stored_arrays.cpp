#include "engine/stored_arrays.h"

#include "base/limits.h"
#include "config/reader.h"
#include "config/writer.h"

namespace ag {
namespace {

constexpr int64_t kFormatVersion = 1;

}  // namespace

void add_header(io::OutputFile& file, const Config& config) {
  file.set_attribute<int64_t>("/", "format_version", {&kFormatVersion, 1});
  file.add_text("/config", format_config(config, file.path().parent_path()));
}

Config read_header(const io::InputFile& file, StoredKind kind, std::span<const std::string> overrides) {
  const std::string path = file.path().string();
  const char* name = kind == StoredKind::model ? "model" : "checkpoint";
  const std::vector<double> version = file.attribute("format_version");
  if (version.size() == 1 && version[0] > kFormatVersion) {
    refuse("{}: it has {} format {}, and this anisogrid reads format {}; use a newer release", path, name,
           version[0], kFormatVersion);
  }
  if (version != std::vector<double>{kFormatVersion} || !file.has("/config") ||
      file.has("/progress") != (kind == StoredKind::checkpoint)) {
    refuse("{}: it is not an anisogrid {}, such as RUN/{}.h5", path, name, name);
  }
  return parse_config(file.dataset("/config").read_text(), path + ":config", overrides, ConfigUse::apply);
}

int length_of(const io::InputFile& file, const std::string& name) {
  const io::Dataset dataset = file.dataset(name);
  if (dataset.shape().size() != 1 || dataset.shape()[0] < 0 || dataset.shape()[0] > kMostParameters) {
    refuse("{}: it is {}, which is no list that the program writes", dataset.place(),
           io::describe(dataset.shape()));
  }
  return static_cast<int>(dataset.shape()[0]);
}

}  // namespace ag
