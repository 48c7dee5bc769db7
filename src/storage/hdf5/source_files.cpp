#include "storage/hdf5/source_files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <map>

#include "base/error.h"
#include "storage/hdf5/filters.h"
#include "storage/hdf5/handle.h"
#include "storage/hdf5/input_file.h"

namespace ag::storage::hdf5 {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> find_source(const fs::path& name, const fs::path& own_file) {
  return find_linked_file(name, own_file, "HDF5_VDS_PREFIX");
}

// A mapping's names may be a pattern, in which %b is the number of a block and %% a percent sign.
std::string name_of_block(const std::string& pattern, int64_t block) {
  std::string name;
  for (size_t at = 0; at < pattern.size(); ++at) {
    name += pattern[at] == '%' && pattern[++at] == 'b' ? std::to_string(block) : pattern.substr(at, 1);
  }
  return name;
}

// The box around a mapping's part of the virtual dataset, or around one block of it if it is a pattern.
Region box_around(hid_t selection, std::optional<int64_t> block) {
  constexpr hsize_t kEndless = INT64_MAX / 2;
  std::array<hsize_t, H5S_MAX_RANK> first{}, last{}, stride{}, count{}, length{};
  const bool is_regular =
      H5Sget_select_type(selection) == H5S_SEL_HYPERSLABS &&
      H5Sget_regular_hyperslab(selection, first.data(), stride.data(), count.data(), length.data()) >= 0;
  if (!is_regular && H5Sget_select_bounds(selection, first.data(), last.data()) < 0) return {};
  Region box;
  for (int d = 0; d < H5Sget_simple_extent_ndims(selection); ++d) {
    if (count[d] == H5S_UNLIMITED && block) {
      first[d] += *block * stride[d];
      count[d] = 1;
    }
    if (count[d] == H5S_UNLIMITED || length[d] == H5S_UNLIMITED) {
      last[d] = kEndless;
    } else if (is_regular) {
      last[d] = first[d] + (count[d] - 1) * stride[d] + length[d] - 1;
    }
    box.start.push_back(static_cast<int64_t>(first[d]));
    box.count.push_back(static_cast<int64_t>(last[d] - first[d] + 1));
  }
  return box;
}

bool overlap(const Region& a, const Region& b) {
  for (size_t d = 0; d < std::min(a.start.size(), b.start.size()); ++d) {
    if (a.start[d] >= b.start[d] + b.count[d] || b.start[d] >= a.start[d] + a.count[d]) return false;
  }
  return true;
}

Region box_around_both(Region a, const Region& b) {
  if (a.start.size() != b.start.size()) return {};
  for (size_t d = 0; d < a.start.size(); ++d) {
    const int64_t end = std::max(a.start[d] + a.count[d], b.start[d] + b.count[d]);
    a.start[d] = std::min(a.start[d], b.start[d]);
    a.count[d] = end - a.start[d];
  }
  return a;
}

bool holds_dataset(const std::optional<fs::path>& file, const std::string& name) {
  return file && InputFile(*file).has(name);
}

// The box that each source of a virtual dataset fills, by the names of its file and dataset.
std::map<std::pair<std::string, std::string>, Region> mappings_of(const Dataset& dataset) {
  const Handle properties(H5Dget_create_plist(*dataset.handle()));
  size_t mappings = 0;
  H5Pget_virtual_count(*properties, &mappings);
  std::map<std::pair<std::string, std::string>, Region> boxes;
  for (size_t i = 0; i < mappings; ++i) {
    const auto pattern_from = [&](const auto& call) {
      return text_from([&](char* text, size_t size) { return call(*properties, i, text, size); });
    };
    const std::string file = pattern_from(H5Pget_virtual_filename);
    const std::string name = pattern_from(H5Pget_virtual_dsetname);
    const auto names = [&](int64_t block) {
      return std::pair(name_of_block(file, block), name_of_block(name, block));
    };
    const Handle selection(H5Pget_virtual_vspace(*properties, i));
    const auto note = [&](std::optional<int64_t> block) {
      const Region box = box_around(*selection, block);
      Region& all = boxes.try_emplace(names(block.value_or(0)), box).first->second;
      all = box_around_both(all, box);
    };
    if (names(0) == names(1)) {
      note({});
      continue;
    }
    // A pattern's dataset ends at the first source that is missing.
    for (int64_t block = 0;
         holds_dataset(find_source(names(block).first, dataset.file()), names(block).second); ++block)
      note(block);
  }
  return boxes;
}

}  // namespace

SourceFiles::SourceFiles(const Dataset& dataset) {
  const LibraryLock lock;
  chunk_ = add(dataset, {}, 0);
}

// Returns the shape of the chunks that hold the dataset's values.
Shape SourceFiles::add(const Dataset& dataset, const Region& region, int depth) {
  constexpr int kDeepest = 16;
  require_filters(*Handle(H5Dget_create_plist(*dataset.handle())), dataset.place());
  for (const FileStamp& stamp : dataset.stamps()) sources_.push_back({stamp, region});
  add_raw_files(dataset, region);
  if (!is_virtual(dataset)) return chunk_shape(dataset);
  if (depth == kDeepest) refuse("{}: it is a virtual dataset that is a source of itself", dataset.place());
  try {
    return add_mappings(dataset, region, depth);
  } catch (const InputError& error) {
    if (depth > 0) throw;
    refuse("{}: it is a virtual dataset, and a source cannot be read: {}", dataset.place(), error.what());
  }
}

Shape SourceFiles::add_mappings(const Dataset& dataset, const Region& region, int depth) {
  Shape chunk;
  for (const auto& [names, box] : mappings_of(dataset)) {
    const std::optional<fs::path> found = find_source(names.first, dataset.file());
    if (!found) refuse("the file {} is missing", names.first);
    chunk = add(InputFile(*found).dataset(names.second), depth == 0 ? box : region, depth + 1);
  }
  // Sources with fewer dimensions are usually stacked along the first ones.
  if (chunk.empty() || chunk.size() > dataset.shape().size()) return {};
  chunk.insert(chunk.begin(), dataset.shape().size() - chunk.size(), 1);
  return chunk;
}

// HDF5's "external storage": the values lie in plain binary files, one after the other.
void SourceFiles::add_raw_files(const Dataset& dataset, const Region& region) {
  const Handle properties(H5Dget_create_plist(*dataset.handle()));
  const int files = H5Pget_external_count(*properties);
  if (files <= 0) return;
  const Handle access(H5Dget_access_plist(*dataset.handle()));
  const fs::path folder =
      text_from([&](char* text, size_t size) { return H5Pget_efile_prefix(*access, text, size); });
  hsize_t left = value_count(dataset.stored_shape()) * H5Tget_size(*Handle(H5Dget_type(*dataset.handle())));
  for (int i = 0; i < files && left > 0; ++i) {
    std::array<char, PATH_MAX + 1> name{};
    off_t offset = 0;
    hsize_t bytes = 0;
    H5Pget_external(*properties, i, PATH_MAX, name.data(), &offset, &bytes);
    left -= bytes = std::min(bytes, left);
    const FileStamp stamp(folder / name.data());
    if (stamp.size() < offset + static_cast<int64_t>(bytes)) {
      refuse("{}: its values are stored in {}, which is {}", dataset.place(), stamp.path().string(),
             stamp.size() < 0 ? "missing" : "too short to hold them");
    }
    sources_.push_back({stamp, region});
  }
}

std::vector<FileStamp> SourceFiles::stamps() const {
  std::vector<FileStamp> all;
  all.reserve(sources_.size());
  for (const Source& source : sources_) all.push_back(source.stamp);
  return all;
}

void SourceFiles::require_unchanged(const Region& region) const {
  for (const Source& source : sources_) {
    if (overlap(source.region, region)) source.stamp.require_unchanged();
  }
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

}  // namespace ag::storage::hdf5
