#include "experiment/init_cases.h"

#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/case_files.h"
#include "data/files.h"
#include "data/formats.h"
#include "data/usual_names.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

fs::path whole_path(const fs::path& path) { return tidy_path(fs::absolute(path / ".").lexically_normal()); }

bool lies_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (!entry.path().filename().string().starts_with('.') && !is_named_as_predictions(entry.path()))
      entries.push_back(entry.path());
  }
  return entries;
}

// Adds the path if it is a volume, and the volumes in it down to that depth.
void add_volumes(const fs::path& path, int depth, std::set<fs::path>& volumes) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    if (format_by_extension(path) && fs::exists(path, ignored)) volumes.insert(path);
    return;
  }
  if (!is_one_volume(path)) {
    for (const fs::path& entry : depth > 0 ? entries_of(path) : std::vector<fs::path>())
      add_volumes(entry, depth - 1, volumes);
    return;
  }
  volumes.insert(path);
  // A series may have its labels among its slices.
  for (const fs::path& entry : entries_of(path)) {
    const storage::Format* format = format_by_extension(entry);
    if (format && !format->claims_folder) volumes.insert(entry);
  }
}

// Whether a folder is the one for the labels of its neighbour `own`, as "labels" is, or "labelsTr" for
// "imagesTr". One that merely has such a word in its name may be another project's.
bool is_counterpart(std::string name, std::string own) {
  const bool is_of_split = name.ends_with("Tr") || name.ends_with("Ts");
  if (is_generic_folder(name) && !is_of_split) return true;
  for (int end = 0; end < 2; ++end) {
    const auto [in_name, in_own] = std::ranges::mismatch(name, own);
    name = std::string(name.rbegin(), std::make_reverse_iterator(in_name));
    own = std::string(own.rbegin(), std::make_reverse_iterator(in_own));
  }
  std::erase_if(name, [](char letter) { return letter == '_' || letter == '-'; });
  return is_generic_folder(name) && !name.ends_with("Tr") && !name.ends_with("Ts");
}

// The volumes that were given, and those near them that may be their labels.
struct Inventory {
  fs::path root;
  std::set<fs::path> given;
  std::set<fs::path> near;
};

Inventory take_inventory(std::span<const PathSpec> specs, const fs::path& label_folder, int depth) {
  Inventory found;
  for (const PathSpec& spec : specs) {
    for (const fs::path& named : paths_matching(spec)) {
      const fs::path path = whole_path(named);
      add_volumes(path, depth, found.given);
      const fs::path folder =
          found.given.contains(path) || !fs::is_directory(path) ? path.parent_path() : path;
      if (found.root.empty()) found.root = folder;
      while (!lies_within(folder, found.root)) found.root = found.root.parent_path();
    }
  }
  if (found.given.empty()) return found;
  if (!label_folder.empty()) {
    add_volumes(whole_path(label_folder), 1, found.near);
    return found;
  }
  std::set<fs::path> folders{found.root};
  for (const fs::path& file : found.given) folders.insert(file.parent_path());
  folders.insert(found.root.parent_path());
  for (const fs::path& folder : folders) {
    for (const fs::path& entry : entries_of(folder)) {
      const bool is_outside = !lies_within(folder, found.root);
      if (speaks_of_labels(entry.filename().string()) && !found.given.contains(entry) &&
          !lies_within(found.root, entry) &&
          (!is_outside ||
           (fs::is_directory(entry) && is_counterpart(entry.filename(), found.root.filename()))))
        add_volumes(entry, 1, found.near);
    }
  }
  return found;
}

// Whether a case's name may start or end there: letters, digits and other signs are not split.
bool is_seam(std::string_view text, size_t at) {
  const auto kind = [](unsigned char letter) {
    return std::isdigit(letter) != 0 ? 1 : std::isalpha(letter) != 0 || letter > 127 ? 2 : 0;
  };
  return at == 0 || at == text.size() || kind(text[at - 1]) != kind(text[at]) || kind(text[at]) == 0;
}

// The parts of a path that could be the name of its case, the longest first.
std::vector<std::string> possible_names(const std::string& path) {
  constexpr size_t kMostTried = 64;
  constexpr std::string_view kSeparators = "/_-. ";
  std::vector<std::string> names;
  for (size_t start = 0; start < path.size(); ++start) {
    if (!is_seam(path, start) || kSeparators.find(path[start]) != std::string_view::npos) continue;
    for (size_t end = start + 1; end <= std::min(path.find('/', start), path.size()); ++end) {
      const std::string name = path.substr(start, end - start);
      if (is_seam(path, end) && kSeparators.find(name.back()) == std::string_view::npos &&
          std::ranges::count(names, name) == 0)
        names.push_back(name);
    }
  }
  std::ranges::stable_sort(names, std::greater(), &std::string::size);
  names.resize(std::min(names.size(), kMostTried));
  return names;
}

// The 1 of "t1" is not the name of a case.
bool is_within_modality(std::string_view path, size_t at, size_t length) {
  size_t start = at;
  while (start > 0 && std::isalpha(static_cast<unsigned char>(path[start - 1])) != 0) --start;
  return start < at && !modality_in(path.substr(start, at + length - start)).empty();
}

// Only the first in each file's or folder's name is replaced, since "case_1_frame_1" has the case just once.
std::string as_case_pattern(std::string path, const std::string& name) {
  for (size_t at = path.find(name); at != std::string::npos; at = path.find(name, at)) {
    const bool is_whole =
        is_seam(path, at) && is_seam(path, at + name.size()) && !is_within_modality(path, at, name.size());
    if (is_whole) path.replace(at, name.size(), kCasePlace);
    at = is_whole ? path.find('/', at) : at + 1;
  }
  return path;
}

// Tries parts of a few files' names as the case's, and keeps the reading that explains most.
class RoleSearch {
 public:
  RoleSearch(const Inventory& inventory, bool has_label_folder)
      : inventory_(inventory), has_label_folder_(has_label_folder) {}

  // `text_of` gives the part of a file's path that patterns are made of.
  void try_texts(const fs::path& root, const std::function<fs::path(const fs::path&)>& text_of) {
    constexpr size_t kMostSeeds = 8;
    root_ = root;
    // Extensions are left out, unless they are all that tells two files apart.
    if (!list_files([&](const fs::path& file) { return text_of(file).parent_path() / stem_of(file); }) &&
        !list_files(text_of))
      return;
    std::vector<std::string> seeds;
    for (const auto& [text, file] : files_) {
      if (is_label(text, file)) seeds.push_back(text);
    }
    if (seeds.empty()) seeds = {files_.begin()->first, files_.rbegin()->first};
    // They are spread over the list, since any one case may lack a file.
    for (size_t i = 0; i < seeds.size(); i += seeds.size() / kMostSeeds + 1) {
      for (const std::string& name : possible_names(seeds[i])) try_name(seeds[i], name);
    }
  }

  const std::optional<CaseRoles>& best() const { return best_; }

 private:
  bool list_files(const std::function<fs::path(const fs::path&)>& text_of) {
    files_.clear();
    for (const std::set<fs::path>* files : {&inventory_.given, &inventory_.near}) {
      for (const fs::path& file : *files) {
        if (files_.emplace(text_of(file).string(), file).first->second != file) return false;
      }
    }
    return true;
  }

  bool is_label(const std::string& text, const fs::path& file) const {
    return has_label_folder_ ? inventory_.near.contains(file) : speaks_of_labels(text);
  }

  void try_name(const std::string& seed, const std::string& name) {
    constexpr size_t kMostRoles = 32;
    std::map<std::string, fs::path> roles;
    for (const auto& [text, file] : files_) {
      if (std::string pattern = as_case_pattern(text, name); pattern != text) roles.emplace(pattern, file);
      if (roles.size() > kMostRoles) return;
    }
    if (roles.size() < 2) return;
    const std::string seed_pattern = as_case_pattern(seed, name);
    std::map<std::string, size_t> counts;
    size_t cases = 0;
    for (const auto& [text, file] : files_) {
      const std::optional<std::string> own = case_that_makes(seed_pattern, text);
      if (!own) continue;
      const auto is_there = [&](const auto& role) { return files_.contains(with_case(role.first, *own)); };
      if (std::ranges::count_if(roles, is_there) < 2) continue;
      ++cases;
      for (const auto& role : roles) counts[role.first] += is_there(role) ? 1 : 0;
    }
    CaseRoles found{root_};
    size_t explained = 0;
    for (const auto& [pattern, file] : roles) {
      const bool has_labels = is_label(pattern, file);
      if (2 * counts[pattern] < cases || (!has_labels && !inventory_.given.contains(file))) continue;
      (has_labels ? found.labels : found.images).push_back(pattern);
      if (fs::path& example = has_labels ? found.label_example : found.image_example; example.empty())
        example = file;
      explained += counts[pattern];
    }
    // Without a word for labels, "a/x" may be a file of case a or of case x. The first is the more usual.
    const bool has_own_folder =
        found.labels.empty() && seed_pattern.starts_with(std::string(kCasePlace) + "/");
    const std::tuple merit(!found.labels.empty(), has_own_folder, cases, explained);
    if (found.images.empty() || found.images.size() + found.labels.size() < 2 || merit <= best_merit_) return;
    best_ = found;
    best_merit_ = merit;
  }

  const Inventory& inventory_;
  bool has_label_folder_;
  fs::path root_;
  std::map<std::string, fs::path> files_;
  std::optional<CaseRoles> best_;
  std::tuple<bool, bool, size_t, size_t> best_merit_{};
};

bool are_modalities(const std::vector<std::string>& patterns) {
  std::set<std::string> modalities;
  for (const std::string& pattern : patterns) modalities.insert(modality_in(pattern));
  return modalities.size() == patterns.size() && !modalities.contains("");
}

// "images" for "images/{case}".
fs::path fixed_folder_of(const std::string& pattern) {
  return fs::path(pattern.substr(0, pattern.find(kCasePlace))).parent_path();
}

void narrow_to(std::vector<PathSpec>& specs, const fs::path& inner) {
  std::vector<PathSpec> narrowed;
  for (const PathSpec& spec : specs) {
    if (fs::is_directory(spec.path() / inner)) narrowed.push_back({spec.base, fs::path(spec.text) / inner});
  }
  if (!narrowed.empty()) specs = narrowed;
}

// From imagesTr, "../labelsTr" becomes "../labels{split}", which leads from imagesTs to labelsTs.
std::string with_split(std::string pattern, const std::string& folder) {
  constexpr std::string_view kImages = "images";
  constexpr std::string_view kLabels = "../labels";
  const std::string split = folder.starts_with(kImages) ? folder.substr(kImages.size()) : "";
  if (!split.empty() && pattern.starts_with(fmt::format("{}{}/", kLabels, split)))
    pattern.replace(kLabels.size(), split.size(), kSplitPlace);
  return pattern;
}

bool lies_beside_given(const fs::path& file, const Inventory& inventory) {
  const auto next = inventory.given.lower_bound(file.parent_path());
  return next != inventory.given.end() && next->parent_path() == file.parent_path();
}

// `is_one_case` takes the folder that holds all the files for the case.
std::optional<CaseRoles> roles_among(const Inventory& inventory, std::span<const PathSpec> specs,
                                     bool has_label_folder, bool is_one_case) {
  if (inventory.given.empty()) return {};
  const fs::path root = is_one_case ? inventory.root.parent_path() : inventory.root;
  RoleSearch search(inventory, has_label_folder);
  search.try_texts(root, [&](const fs::path& file) { return file.lexically_relative(root); });
  // Globs may pick several cases from each of many folders, and then only the files' own names count.
  if (std::ranges::none_of(specs, [](const PathSpec& spec) { return fs::is_directory(spec.path()); }) &&
      std::ranges::all_of(inventory.near,
                          [&](const fs::path& file) { return lies_beside_given(file, inventory); }))
    search.try_texts(root, [](const fs::path& file) { return file.filename(); });
  return search.best();
}

}  // namespace

std::optional<CaseRoles> find_case_roles(std::span<const PathSpec> specs, const fs::path& label_folder) {
  // As deep as "derivatives/labels/CASE/anat/FILE".
  constexpr int kDeepest = 5;
  std::optional<CaseRoles> without_labels;
  for (const auto& [depth, is_one_case] : {std::pair(1, false), {kDeepest, false}, {1, true}}) {
    std::optional<CaseRoles> roles =
        roles_among(take_inventory(specs, label_folder, depth), specs, !label_folder.empty(), is_one_case);
    if (roles && !roles->labels.empty()) return roles;
    if (!without_labels && !is_one_case) without_labels = roles;
  }
  return without_labels;
}

std::vector<std::string> take_case_roles(const CaseRoles& roles, bool is_input_given, DataConfig& data) {
  std::vector<std::string> labels = roles.labels;
  std::vector<std::string> unused;
  if (!std::ranges::all_of(labels, speaks_only_of_mask)) {
    std::ranges::copy_if(labels, std::back_inserter(unused), speaks_only_of_mask);
    std::erase_if(labels, speaks_only_of_mask);
  }
  const auto is_found = [&](const std::string& spec) {
    const fs::path pattern = file_pattern_of(spec);
    return std::ranges::count(roles.images, pattern.string()) > 0 ||
           std::ranges::count(roles.images, (pattern.parent_path() / stem_of(pattern)).string()) > 0;
  };
  const bool knows_input = is_input_given ? is_found(data.input.front())
                                          : roles.images.size() == 1 || are_modalities(roles.images);
  if (!knows_input || labels.size() != 1) {
    std::vector<std::string> all = roles.images;
    all.insert(all.end(), roles.labels.begin(), roles.labels.end());
    refuse(
        "each case in {} has '{}', and their names do not settle which is what; pass `input` PATTERN for "
        "each "
        "that the model is to see, and `target` PATTERN for what it is to predict",
        roles.root.string(), fmt::join(all, "', '"));
  }
  if (is_input_given) {
    data.target = {with_split(labels.front(), roles.root.filename())};
    return unused;
  }
  // The config names the first input's folder, so that a model can be given any other in its place.
  const fs::path inner = fixed_folder_of(roles.images.front());
  const fs::path start = whole_path(roles.root / inner);
  const auto from_there = [&](const std::string& pattern) {
    return with_split((roles.root / pattern).lexically_normal().lexically_relative(start), start.filename());
  };
  data.input.resize(roles.images.size());
  std::ranges::transform(roles.images, data.input.begin(), from_there);
  data.target = {from_there(labels.front())};
  if (inner.empty()) return unused;
  narrow_to(data.train, inner);
  narrow_to(data.validation, inner);
  std::erase_if(data.train, [&](const PathSpec& spec) {
    return fs::exists(spec.path()) && !lies_within(whole_path(spec.path()), start);
  });
  return unused;
}

}  // namespace ag
