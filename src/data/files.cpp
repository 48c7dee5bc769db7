#include "data/files.h"

#include <glob.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/dataset_lookup.h"
#include "data/formats.h"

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
  std::error_code error;
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (format_by_extension(entry.path()) && !is_folder(entry.path()) &&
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
  if (is_named_as_predictions(file)) return true;
  try {
    return open_container(file)->is_own_output();
  } catch (const InputError&) {
    return false;  // it is reported when it is read
  }
}

void drop_companions(std::vector<fs::path>& files, const DataConfig& data) {
  std::vector<std::string> specs = data.input;
  specs.insert(specs.end(), data.target.begin(), data.target.end());
  specs.insert(specs.end(), data.validation_target.begin(), data.validation_target.end());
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

std::string predictions_suffix(const fs::path& file) {
  return "_predictions" + format_for(file).extensions.front();
}

void require_no_data(const fs::path& output) {
  bool is_data = false;
  // What cannot be opened is absent, or is a damaged output that should be replaced.
  input_error_of([&] { is_data = fs::is_regular_file(output) && !open_container(output)->is_own_output(); });
  if (is_data) {
    refuse(
        "{} would be replaced, but anisogrid did not write it; move it, or choose another folder with "
        "`folder`",
        output.string());
  }
}

bool is_named_as_predictions(const fs::path& file) {
  return file.string().ends_with(predictions_suffix(file));
}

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
      if (!fs::is_directory(status)) refuse("{}: no file matches {}", what, spec.path().string());
      refuse("{}: there are no {} files in {}", what, list_formats(&storage::Format::name, " or "),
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

}  // namespace ag
