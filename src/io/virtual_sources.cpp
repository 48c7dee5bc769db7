#include "io/virtual_sources.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <set>
#include <sstream>

#include "base/error.h"
#include "io/filters.h"
#include "io/handle.h"
#include "io/input_file.h"

namespace ag::io {
namespace {

namespace fs = std::filesystem;

// Looks where the library does, in its order.
std::optional<fs::path> find_source(const fs::path& name, const fs::path& own_file) {
  if (name == ".") return own_file;
  const fs::path relative = name.is_absolute() ? name.filename() : name;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  const char* prefixes = std::getenv("HDF5_VDS_PREFIX");
  std::istringstream list(prefixes ? prefixes : "");
  for (std::string prefix; std::getline(list, prefix, ':');) {
    constexpr std::string_view kOrigin = "${ORIGIN}";
    if (prefix.starts_with(kOrigin)) prefix.replace(0, kOrigin.size(), fs::absolute(own_file).parent_path());
    places.push_back(prefix / relative);
  }
  places.insert(places.end(), {own_file.parent_path() / relative, relative,
                               fs::weakly_canonical(own_file).parent_path() / relative});
  for (const fs::path& place : places) {
    if (std::error_code ignored; fs::exists(place, ignored)) return place;
  }
  return {};
}

// Nothing for a pattern, whose dataset ends with the last of its files.
std::optional<std::string> plain_name(std::string name) {
  for (size_t at = name.find('%'); at != std::string::npos; at = name.find('%', at + 1)) {
    if (name[at + 1] != '%') return {};
    name.erase(at, 1);
  }
  return name;
}

Shape require_sources(const Dataset& dataset, int depth) {
  constexpr int kDeepest = 16;
  const Handle properties(H5Dget_create_plist(*dataset.handle()));
  require_filters(*properties, dataset.place());
  size_t mappings = 0;
  if (H5Pget_layout(*properties) != H5D_VIRTUAL) return chunk_shape(dataset);
  if (depth == kDeepest) refuse("{}: it is a virtual dataset that is a source of itself", dataset.place());
  H5Pget_virtual_count(*properties, &mappings);
  std::set<std::pair<std::string, std::string>> seen;
  Shape chunk;
  for (size_t i = 0; i < mappings; ++i) {
    const auto name_from = [&](const auto& call) {
      return plain_name(text_from([&](char* text, size_t size) { return call(*properties, i, text, size); }));
    };
    const std::optional<std::string> file = name_from(H5Pget_virtual_filename);
    const std::optional<std::string> name = name_from(H5Pget_virtual_dsetname);
    if (!file || !name || !seen.emplace(*file, *name).second) continue;
    const std::optional<fs::path> found = find_source(*file, dataset.file());
    if (!found)
      refuse("{}: it is a virtual dataset, and its source file {} is missing", dataset.place(), *file);
    try {
      chunk = require_sources(InputFile(*found).dataset(*name), depth + 1);
    } catch (const InputError& error) {
      if (depth > 0) throw;
      refuse("{}: it is a virtual dataset, and a source cannot be read: {}", dataset.place(), error.what());
    }
  }
  // Sources with fewer dimensions are usually stacked along the first ones.
  if (chunk.empty() || chunk.size() > dataset.shape().size()) return {};
  chunk.insert(chunk.begin(), dataset.shape().size() - chunk.size(), 1);
  return chunk;
}

}  // namespace

Shape require_readable(const Dataset& dataset) {
  const LibraryLock lock;
  return require_sources(dataset, 0);
}

bool is_virtual(const Dataset& dataset) {
  const LibraryLock lock;
  return H5Pget_layout(*Handle(H5Dget_create_plist(*dataset.handle()))) == H5D_VIRTUAL;
}

void allow_many_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void require_opened_sources(const Dataset& dataset) {
  const int spare = open("/", O_PATH | O_CLOEXEC);
  if (spare < 0) {
    refuse("{}: it is a virtual dataset with more source files than may be open at once; raise ulimit -Hn",
           dataset.place());
  }
  close(spare);
}

}  // namespace ag::io
