#include "data/files.h"

#include <glob.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/case_files.h"
#include "data/formats.h"
#include "storage/one_image.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

// False for what cannot be looked at, which is reported when it is read.
bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// A folder that lists files, and is not itself one.
bool is_list(const fs::path& path) { return is_folder(path) && !is_one_volume(path); }

// A file beside a native one of the same stem is taken for what that was converted from.
void drop_originals(std::vector<fs::path>& files) {
  const auto is_of_native_format = [](const fs::path& file) {
    return format_by_extension(file) == &formats().front();
  };
  std::set<std::string> converted;
  for (const fs::path& file : files) {
    if (is_of_native_format(file)) converted.insert(stem_of(file));
  }
  std::erase_if(files, [&](const fs::path& file) {
    return !is_of_native_format(file) && converted.contains(stem_of(file));
  });
}

fs::path in_full(const fs::path& file) { return fs::absolute(file).lexically_normal(); }

bool looks_like_own_output(const fs::path& file) {
  if (is_named_as_predictions(file)) return true;
  // A label that was corrected in a viewer may keep the mark of the prediction that it began as.
  if (const storage::Format& format = format_for(file);
      (format.holds_one_image || !format.create) && !stem_of(file).ends_with(storage::kProbabilitiesEnding)) {
    return false;
  }
  try {
    return open_container(file)->is_own_output();
  } catch (const InputError&) {
    return false;  // it is reported when it is read
  }
}

// Subfolders without an extension count only where there is nothing else, as in a folder of series. Beside
// other volumes they are likelier to hold labels or pictures.
std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> files;
  std::vector<fs::path> others;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& path = entry.path();
    if (!path.filename().string().starts_with('.'))
      (format_by_extension(path) ? files : others).push_back(path);
  }
  if (error) refuse("cannot list the folder {}: {}", folder.string(), error.message());
  std::erase_if(files, is_list);
  drop_originals(files);
  if (std::ranges::all_of(files, looks_like_own_output))
    std::ranges::copy_if(others, std::back_inserter(files), is_one_volume);
  return files;
}

// The patterns of the inputs come first, since they may reach into subfolders, or tell that a folder of 2-D
// images is not a stack of them.
std::vector<fs::path> cases_in(const fs::path& folder, const DataConfig& data) {
  std::vector<fs::path> files = case_files_in(folder, data);
  const std::vector<fs::path> listed = files_in(folder);
  if (files.empty()) {
    // Where the files are only the labels of series, a series without labels is a case too.
    std::vector<fs::path> cases = listed;
    group_into_cases(cases, data, {});
    if (cases != listed && std::ranges::all_of(cases, is_folder)) {
      for (const fs::path& entry : fs::directory_iterator(folder)) {
        if (!entry.filename().string().starts_with('.') && is_one_volume(entry)) files.push_back(entry);
      }
    }
  }
  std::ranges::copy_if(
      listed, std::back_inserter(files),
      [&, has_any = !files.empty()](const fs::path& file) { return !has_any || !is_folder(file); });
  return files;
}

std::vector<fs::path> files_matching(const PathSpec& spec, const DataConfig& data) {
  // As in "patients/*/ct", where an empty folder is a series that is missing.
  const bool is_named = tidy_path(spec.text).filename().string().find_first_of("*?[") == std::string::npos;
  std::error_code ignored;
  std::vector<fs::path> files;
  for (const fs::path& path : paths_matching(spec)) {
    const std::vector<fs::path> inner = is_folder(path) ? case_files_in(path, data) : std::vector<fs::path>();
    files.insert(files.end(), inner.begin(), inner.end());
    if (inner.empty() && (!is_list(path) || (is_named && fs::is_empty(path, ignored))))
      files.push_back(tidy_path(path));
  }
  return files;
}

// A collection of images stands for all of them, unless data.input names one.
std::vector<fs::path> with_collections_opened(std::span<const fs::path> files, const DataConfig& data) {
  std::vector<fs::path> all;
  for (const fs::path& file : files) {
    std::vector<fs::path> images;
    // What cannot be opened is reported when it is read.
    input_error_of([&] {
      const auto images_in = format_for(file).images_in;
      if (images_in) images = images_in(file);
      if (images.empty() || data.input.empty()) return;
      const std::string& input = data.input.front();
      if (std::ranges::count(open_container(file)->names(), input.substr(input.starts_with('/') ? 1 : 0)) > 0)
        images.clear();
    });
    if (images.empty()) images = {file};
    all.insert(all.end(), images.begin(), images.end());
  }
  return all;
}

// A fault is reported when the file is read.
std::vector<fs::path> parts_of(const fs::path& file) {
  std::vector<fs::path> parts;
  if (const storage::Format* format = format_by_extension(file); format && format->parts)
    input_error_of([&] { parts = format->parts(file); });
  return parts;
}

void drop_companions(std::vector<fs::path>& files, const DataConfig& data) {
  std::vector<std::string> patterns = dataset_specs_of(data);
  std::ranges::transform(patterns, patterns.begin(), file_pattern_of);
  std::set<fs::path> companions;  // some without their extensions
  const auto stem_path = [](const fs::path& file) { return in_full(file.parent_path() / stem_of(file)); };
  const auto is_companion = [&](const fs::path& file) {
    return companions.contains(in_full(file)) || companions.contains(stem_path(file));
  };
  for (const fs::path& file : files) {
    if (is_companion(file)) continue;  // of two that name each other, the first stays
    const Case own(file, data);
    for (const std::string& pattern : patterns) {
      if (const fs::path other = in_full(own.path_of(pattern));
          other != in_full(file) && other != stem_path(file))
        companions.insert(other);
    }
  }
  std::erase_if(files, is_companion);
}

}  // namespace

void require_no_data(const fs::path& output) {
  // A folder may hold anything.
  std::error_code ignored;
  bool is_data = is_folder(output) && !fs::is_empty(output, ignored);
  if (is_one_volume(output) || (fs::is_regular_file(output, ignored) && !fs::is_empty(output, ignored))) {
    const std::string fault = input_error_of([&] { is_data = !open_container(output)->is_own_output(); });
    // Outputs appear whole or not at all, so this is likelier another program's, which may still be writing
    // it.
    if (!fault.empty() && !is_data) {
      refuse(
          "{} would be replaced, but nothing shows that anisogrid wrote it, since it cannot be opened ({}); "
          "remove it, or choose another folder with `folder`",
          output.string(), fault);
    }
  }
  if (is_data) {
    refuse(
        "{} would be replaced, but anisogrid did not write it; move it, or choose another folder with "
        "`folder`",
        output.string());
  }
}

bool is_named_as_predictions(const fs::path& file) {
  const storage::Format* format = format_by_extension(file);
  return format && std::ranges::count(format->output_extensions, extension_of(file)) > 0 &&
         stem_of(file).ends_with(storage::kPredictionsEnding);
}

std::vector<fs::path> paths_matching(const PathSpec& spec) {
  if (std::error_code ignored; fs::exists(spec.path(), ignored)) return {spec.path()};
  // Only what the user typed is a pattern: the config's own folder may have brackets in its name.
  const fs::path base = escape_for_glob(spec.base.string());
  glob_t found{};
  glob((base / spec.text).c_str(), 0, nullptr, &found);
  std::vector<fs::path> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::vector<fs::path> find_files(std::span<const PathSpec> specs, const DataConfig& data,
                                 std::string_view what, const Log& log) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const PathSpec& spec : specs) {
    std::error_code error;
    const fs::file_status status = fs::status(spec.path(), error);
    std::vector<fs::path> found{spec.path()};
    if (is_one_volume(spec.path()) && case_files_in(spec.path(), data).empty()) {
      found = {tidy_path(spec.path())};
    } else if (!fs::is_regular_file(status)) {
      found = fs::is_directory(status) ? cases_in(spec.path(), data) : files_matching(spec, data);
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
      refuse("{}: there are no volumes in {}{}; the formats are {}", what, spec.path().string(),
             data.input.front().find('/') != std::string::npos && has_case(data.input.front())
                 ? fmt::format(", and nothing there fits data.input's \"{}\"", data.input.front())
                 : "",
             list_formats(&storage::Format::name, ", "));
    }
    for (const fs::path& file : with_collections_opened(found, data)) {
      if (!seen.insert(in_full(file)).second) continue;
      files.push_back(file);
      for (const fs::path& part : parts_of(file)) seen.insert(in_full(part));
    }
  }
  // Named files too, since a shell expands a glob before the program sees it.
  group_into_cases(files, data, log);
  drop_companions(files, data);
  return files;
}

}  // namespace ag
