#include "data/case_files.h"

#include <set>

#include "base/text.h"
#include "data/formats.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

// In one pass, since a name may itself have braces in it.
std::string filled(std::string_view pattern, const std::map<std::string_view, std::string>& values) {
  std::string text;
  while (!pattern.empty()) {
    const auto found =
        pattern.front() == '{' ? values.find(pattern.substr(0, pattern.find('}') + 1)) : values.end();
    text += found == values.end() ? pattern.substr(0, 1) : found->second;
    pattern.remove_prefix(found == values.end() ? 1 : found->first.size());
  }
  return text;
}

int depth_of(std::string_view pattern) { return 1 + static_cast<int>(std::ranges::count(pattern, '/')); }

fs::path folder_above(const fs::path& path) {
  return tidy_path(fs::absolute(path).lexically_normal()).parent_path();
}

// Only such a pattern can be read backwards, from a file to its case.
bool is_reversible(const std::string& pattern) {
  return has_case(pattern) && !pattern.starts_with('/') && !pattern.starts_with("../");
}

struct PatternMatch {
  fs::path root;
  std::string name;
};

std::optional<PatternMatch> match_pattern(const std::string& pattern, const fs::path& file) {
  if (!is_reversible(pattern)) return {};
  std::string text = format_by_extension(pattern) ? file.filename().string() : stem_of(file);
  fs::path root = file.parent_path();
  for (int up = 1; up < depth_of(pattern); ++up) {
    if (root.empty() || root.filename() == "." || root.filename() == "..") root = folder_above(root / "file");
    text.insert(0, root.filename().string() + "/");
    root = root.parent_path();
  }
  const std::optional<std::string> name = case_that_makes(pattern, text);
  return name ? std::optional(PatternMatch{root, *name}) : std::nullopt;
}

std::vector<std::string> patterns_of(const std::vector<std::string>& specs) {
  std::vector<std::string> patterns(specs.size());
  std::ranges::transform(specs, patterns.begin(), file_pattern_of);
  return patterns;
}

bool is_file_or_volume(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) || (fs::is_directory(path, ignored) && is_one_volume(path));
}

void add_fitting(const fs::path& folder, std::span<const std::string> patterns, int depth,
                 std::vector<fs::path>& files) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path& path = entry.path();
    if (path.filename().string().starts_with('.')) continue;
    const auto fits = [&](const std::string& pattern) { return match_pattern(pattern, path).has_value(); };
    const bool is_nested = entry.is_directory(ignored);
    // An empty folder where a series should be is a case that fails, and must not go unseen.
    if (std::ranges::any_of(patterns, fits) && (is_nested ? is_one_volume(path) || fs::is_empty(path, ignored)
                                                          : format_by_extension(path) != nullptr)) {
      files.push_back(path);
    } else if (is_nested && depth > 1) {
      add_fitting(path, patterns, depth - 1, files);
    }
  }
}

// Finds the first input of the case that a file is a part of.
class CaseFinder {
 public:
  CaseFinder(std::span<const fs::path> files, const DataConfig& data)
      : patterns_(patterns_of(dataset_specs_of(data))), inputs_(data.input.size()) {
    for (const fs::path& file : files) {
      listed_.emplace(file, file);
      listed_.emplace(file.parent_path() / stem_of(file), file);
    }
  }

  // "a_seg" fits both "{case}" and "{case}_seg", so the pattern that says more is tried first. If a further
  // input lacks its first, this gives the missing file, which is reported when it is read.
  std::optional<fs::path> first_input_of(const fs::path& file) const {
    std::multimap<std::pair<size_t, int64_t>, std::pair<size_t, PatternMatch>> matches;
    for (size_t i = 0; i < patterns_.size(); ++i) {
      if (const std::optional<PatternMatch> match = match_pattern(patterns_[i], file))
        matches.insert({{match->name.size(), -std::ssize(patterns_[i])}, {i, *match}});
    }
    std::optional<fs::path> missing;
    for (const auto& [rank, entry] : matches) {
      const auto& [index, match] = entry;
      if (patterns_[index] == patterns_.front()) return file;
      const fs::path first = match.root / with_case(patterns_.front(), match.name);
      if (const auto known = listed_.find(first); known != listed_.end()) return known->second;
      if (const std::vector<fs::path> found = files_at(first); !found.empty()) return found.front();
      if (index < inputs_ && !missing)
        missing = first.string() + (format_by_extension(first) ? "" : extension_of(file));
    }
    return missing;
  }

 private:
  std::vector<std::string> patterns_;
  size_t inputs_;
  std::map<fs::path, fs::path> listed_;  // by their paths, with and without the extension
};

}  // namespace

std::string file_pattern_of(const std::string& spec) {
  const size_t colon = spec.find(":/");
  const bool names_file = colon != std::string::npos || has_case(spec) ||
                          spec.find(kStemPlace) != std::string::npos || format_by_extension(spec);
  const std::string pattern = names_file ? spec.substr(0, colon) : "";
  return pattern.starts_with("./") ? pattern.substr(2) : pattern;
}

std::vector<std::string> dataset_specs_of(const DataConfig& data) {
  std::vector<std::string> specs = data.input;
  specs.insert(specs.end(), data.target.begin(), data.target.end());
  specs.insert(specs.end(), data.validation_target.begin(), data.validation_target.end());
  specs.push_back(data.mask);
  return specs;
}

std::string with_case(std::string_view pattern, std::string_view name) {
  return filled(pattern, {{kCasePlace, std::string(name)}});
}

std::optional<std::string> case_that_makes(std::string_view pattern, std::string_view text) {
  const size_t fixed = with_case(pattern, "").size();
  const size_t places = (pattern.size() - fixed) / kCasePlace.size();
  if (places == 0 || text.size() < fixed + places) return {};
  const std::string name(text.substr(pattern.find(kCasePlace), (text.size() - fixed) / places));
  const bool fits = name.find('/') == std::string::npos && with_case(pattern, name) == text;
  return fits ? std::optional(name) : std::nullopt;
}

std::vector<fs::path> files_at(const fs::path& path) {
  if (is_file_or_volume(path)) return {path};
  std::vector<fs::path> files;
  if (format_by_extension(path)) return files;
  for (const bool in_capitals : {false, true}) {
    for (const storage::Format& format : formats()) {
      for (std::string extension : format.extensions) {
        if (in_capitals) std::ranges::transform(extension, extension.begin(), ::toupper);
        if (std::error_code ignored; fs::exists(path.string() + extension, ignored))
          files.emplace_back(path.string() + extension);
      }
    }
    if (!files.empty()) break;
  }
  return files;
}

Case::Case(fs::path file, const DataConfig& data)
    : file_(std::move(file)),
      first_pattern_(file_pattern_of(data.input.front())),
      root_(file_.parent_path()),
      name_(stem_of(file_)) {
  const std::optional<PatternMatch> match = match_pattern(first_pattern_, file_);
  fits_ = match || !has_case(first_pattern_);
  if (match) std::tie(root_, name_) = std::tie(match->root, match->name);
}

fs::path Case::path_of(const std::string& pattern) const {
  if (pattern.empty() || (has_case(pattern) && pattern == first_pattern_)) return file_;
  constexpr std::string_view kImages = "images";
  const fs::path start = has_case(pattern) ? root_ : file_.parent_path();
  const fs::path folder = folder_above(start / "file");
  const std::string own = folder.filename().string();
  const std::string rest =
      filled(pattern, {{kCasePlace, name_},
                       {kStemPlace, stem_of(file_)},
                       {kSplitPlace, own.starts_with(kImages) ? own.substr(kImages.size()) : ""}});
  // From a folder that is a link, ".." leads to where that points, but people mean the folders beside the
  // link.
  std::error_code ignored;
  const bool goes_by_link = has_case(pattern) && rest.starts_with("../") && fs::is_symlink(folder, ignored) &&
                            fs::exists((folder / rest).lexically_normal().parent_path(), ignored);
  return goes_by_link ? (folder / rest).lexically_normal() : start / rest;
}

std::vector<fs::path> case_files_in(const fs::path& folder, const DataConfig& data) {
  std::vector<std::string> patterns = patterns_of(data.input);
  if (!has_case(patterns.front()) || patterns.front() == kCasePlace) return {};
  std::erase_if(patterns, std::not_fn(is_reversible));
  int depth = 0;
  for (const std::string& pattern : patterns) depth = std::max(depth, depth_of(pattern));
  std::vector<fs::path> files;
  add_fitting(folder, patterns, depth, files);
  return files;
}

void group_into_cases(std::vector<fs::path>& files, const DataConfig& data, const Log& log) {
  const std::string first_pattern = file_pattern_of(data.input.front());
  if (!has_case(first_pattern)) return;
  const CaseFinder finder(files, data);
  std::vector<std::optional<fs::path>> firsts;
  std::set<fs::path> folders;  // in which the patterns have found cases
  for (const fs::path& file : files) {
    const std::optional<fs::path>& first = firsts.emplace_back(finder.first_input_of(file));
    if (!first) continue;
    folders.insert(folder_above(file));
    fs::path folder = *first;
    for (int up = 0; up < depth_of(first_pattern); ++up) folders.insert(folder = folder_above(folder));
  }
  std::vector<fs::path> cases;
  std::set<fs::path> seen;
  std::vector<std::string> strays;
  for (size_t i = 0; i < files.size(); ++i) {
    const fs::path first = firsts[i].value_or(files[i]);
    if (!firsts[i] && folders.contains(folder_above(first))) {
      strays.push_back(first.string());
    } else if (seen.insert(fs::absolute(first).lexically_normal()).second) {
      cases.push_back(first);
    }
  }
  files = std::move(cases);
  if (strays.empty()) return;
  log.note(fmt::format("leaving out {} that data.input has no use for: {}", count_of(strays.size(), "file"),
                       list_some(strays)));
}

}  // namespace ag
