#include "data/files.h"

#include <glob.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

// False for what cannot be looked at, which is reported when it is read.
bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

fs::path in_full(const fs::path& file) { return fs::absolute(file).lexically_normal(); }

std::vector<fs::path> files_in(const fs::path& folder) {
  const std::set<std::string> extensions{".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4", ".mat"};
  std::error_code error;
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (extensions.contains(lower_case(entry.path().extension().string())) && !is_folder(entry.path()) &&
        !entry.path().filename().string().starts_with('.')) {
      files.push_back(entry.path());
    }
  }
  if (error) refuse("cannot list the folder {}: {}", folder.string(), error.message());
  return files;
}

std::vector<fs::path> files_matching(const PathSpec& spec) {
  // Only what the user typed is a pattern: the config's own folder may have brackets in its name.
  const fs::path base = escape_for_glob(spec.base.string());
  glob_t found{};
  glob((base / spec.text).c_str(), 0, nullptr, &found);
  std::vector<fs::path> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::erase_if(files, is_folder);
  return files;
}

bool looks_like_own_output(const fs::path& file) {
  if (file.string().ends_with(kPredictionsSuffix)) return true;
  try {
    return is_own_output(io::InputFile(file));
  } catch (const InputError&) {
    return false;  // it is reported when it is read
  }
}

void drop_companions(std::vector<fs::path>& files, const DataConfig& data) {
  std::vector<std::string> specs = data.input;
  specs.insert(specs.end(), data.target.begin(), data.target.end());
  specs.push_back(data.mask);
  std::set<fs::path> companions;
  for (const fs::path& file : files) {
    if (companions.contains(in_full(file))) continue;  // of two that name each other, the first stays
    for (const std::string& spec : specs) {
      if (const fs::path other = DatasetAddress(file, spec).file; in_full(other) != in_full(file)) {
        companions.insert(in_full(other));
      }
    }
  }
  std::erase_if(files, [&](const fs::path& file) { return companions.contains(in_full(file)); });
}

}  // namespace

std::vector<fs::path> find_files(std::span<const PathSpec> specs, const DataConfig& data,
                                 std::string_view what) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const PathSpec& spec : specs) {
    std::error_code error;
    const fs::file_status status = fs::status(spec.path(), error);
    std::vector<fs::path> found{spec.path()};
    if (!fs::is_regular_file(status)) {
      found = fs::is_directory(status) ? files_in(spec.path()) : files_matching(spec);
      if (std::erase_if(found, looks_like_own_output) > 0 && found.empty()) {
        refuse(
            "{}: {} has only predictions or models, which folders and globs leave out; name each file to use "
            "it",
            what, spec.path().string());
      }
      std::ranges::sort(found);
    }
    // One of several names that leads nowhere is a bad file like any other, and is reported when it is read.
    if (specs.size() > 1 && !fs::exists(status) && found.empty() &&
        spec.text.find_first_of("*?[") == std::string::npos) {
      found = {spec.path()};
    }
    if (found.empty()) {
      refuse("{}: {} {}", what, fs::is_directory(status) ? "there are no HDF5 files in" : "no file matches",
             spec.path().string());
    }
    for (const fs::path& file : found) {
      if (seen.insert(in_full(file)).second) files.push_back(file);
    }
  }
  // Named files too, since a shell expands a glob before the program sees it.
  drop_companions(files, data);
  return files;
}

bool is_own_output(const io::InputFile& file) {
  return file.has_attribute(kVersionAttribute) ||
         (file.has_attribute("format_version") && file.has("/config"));
}

std::vector<std::string> candidate_datasets(const io::InputFile& file) {
  std::vector<std::string> names;
  int64_t most = 1;
  for (const std::string& name : file.dataset_names()) {
    // MATLAB keeps the contents of cells under #refs#.
    if (name.starts_with('#')) continue;
    // What cannot be read, such as a broken link, may have been meant, and must not be passed over.
    int64_t dimensions = 3;
    input_error_of([&] {
      const io::Dataset dataset = file.dataset(name);
      dimensions =
          std::min<int64_t>(std::ranges::count_if(dataset.shape(), [](int64_t n) { return n > 1; }), 3);
      if (!dataset.number_type() || dataset.is_scale()) dimensions = 0;
    });
    if (dimensions > most) names.clear();
    if (dimensions >= most) names.push_back(name);
    most = std::max(most, dimensions);
  }
  return names;
}

DatasetAddress::DatasetAddress(const fs::path& volume_file, const std::string& spec)
    : file(volume_file), name(spec) {
  constexpr std::string_view kStem = "{stem}";
  const size_t colon = spec.find(":/");
  if (colon == std::string::npos && spec.find(kStem) == std::string::npos) return;
  std::string other = spec.substr(0, colon);
  const std::string stem = volume_file.stem().string();
  for (size_t at = other.find(kStem); at != std::string::npos; at = other.find(kStem, at + stem.size())) {
    other.replace(at, kStem.size(), stem);
  }
  file = volume_file.parent_path() / other;
  name = colon == std::string::npos ? "" : spec.substr(colon + 1);
}

}  // namespace ag
