#include "data/dataset_lookup.h"

#include "base/error.h"
#include "base/text.h"
#include "data/case_files.h"
#include "data/formats.h"

namespace ag {
namespace {

std::unique_ptr<const storage::Container> open_beside(const std::filesystem::path& file,
                                                      const std::filesystem::path& input,
                                                      const std::string& key) {
  try {
    return open_container(file);
  } catch (const InputError& error) {
    refuse("{} ({} of {})", error.what(), key, input.string());
  }
}

// Whether the key has its default value, which then means "the only volume" in a file that lacks that name.
bool is_left_to_default(const std::string& key, const DataConfig& data) {
  const DataConfig usual;
  return (key == "data.input" && data.input == usual.input) ||
         (key == "data.target" && data.target == usual.target && data.lead > 0);
}

void drop_mask_and_targets(std::vector<std::string>& names, const DataConfig& data) {
  std::erase_if(names, [&](const std::string& name) {
    const auto is_this = [&](const std::string& other) { return other == name || other == "/" + name; };
    const bool is_a_target =
        std::ranges::any_of(data.target, is_this) || std::ranges::any_of(data.validation_target, is_this);
    return is_this(data.mask) || (data.lead == 0 && is_a_target);
  });
}

// Links give one dataset several names.
bool all_name_one_dataset(const storage::Container& file, const std::vector<std::string>& names) {
  return std::ranges::all_of(names, [&](const std::string& name) {
    return file.has(name) && file.open(name, "")->is_same_as(*file.open(names.front(), ""));
  });
}

// `spec` is a value of the config key `key` that names a file.
std::filesystem::path find_file_of(const std::filesystem::path& input, const std::string& spec,
                                   const std::string& key, const DataConfig& data) {
  const Case own(input, data);
  const std::string pattern = file_pattern_of(spec);
  const std::filesystem::path path = own.path_of(pattern);
  if (path == input) return input;
  const std::vector<std::filesystem::path> files = files_at(path);
  if (files.size() > 1) {
    refuse("{}: {} could mean {} or {}; end \"{}\" with the extension that is meant", input.string(), key,
           files[0].string(), files[1].string(), pattern);
  }
  if (!files.empty() || !has_case(pattern)) return files.empty() ? path : files.front();
  if (!own.fits() && key == "data.input") {
    refuse(
        "{}: its name does not fit \"{}\", so its other inputs cannot be found; rename the files, or give "
        "their "
        "patterns in data.input",
        input.string(), data.input.front());
  }
  refuse("{}: there is no {}{}, which {} = \"{}\" asks for{}", input.string(), path.string(),
         format_by_extension(path) ? "" : " in any format", key, spec,
         key.ends_with("target") ? "; if the labels are elsewhere, set data.target, as in \"../truth/{case}\""
                                 : "");
}

// Where a dataset is. The name is empty if the config gives only a file.
struct DatasetAddress {
  DatasetAddress(const storage::Container& own_file, const std::string& spec, const std::string& key,
                 const DataConfig& data)
      : file(own_file.path()), name(spec) {
    // A dataset may be called as a file would be.
    const bool is_plain = spec.find_first_of("{:") == std::string::npos;
    if (file_pattern_of(spec).empty() || (is_plain && own_file.has(spec))) return;
    file = find_file_of(file, spec, key, data);
    const size_t colon = spec.find(":/");
    name = colon == std::string::npos ? "" : spec.substr(colon + 1);
  }

  std::filesystem::path file;
  std::string name;
};

}  // namespace

std::vector<std::string> candidate_datasets(const storage::Container& file) {
  std::vector<std::string> names;
  int64_t most = 1;
  for (const std::string& name : file.names()) {
    // What cannot be read, such as a broken link, may have been meant, and must not be passed over.
    int64_t dimensions = 3;
    input_error_of([&] {
      const auto array = file.is_auxiliary(name) ? nullptr : file.open(name, "");
      const auto is_long = [](int64_t length) { return length > 1; };
      dimensions = array && array->number_type()
                       ? std::min<int64_t>(std::ranges::count_if(array->shape(), is_long), 3)
                       : 0;
    });
    if (dimensions > most) names.clear();
    if (dimensions >= most) names.push_back(name);
    most = std::max(most, dimensions);
  }
  return names;
}

std::shared_ptr<const storage::ArraySource> find_dataset(const storage::Container& own_file,
                                                         const std::string& spec, const std::string& key,
                                                         const DataConfig& data) {
  const DatasetAddress address(own_file, spec, key, data);
  const auto beside =
      address.file == own_file.path() ? nullptr : open_beside(address.file, own_file.path(), key);
  const storage::Container& file = beside ? *beside : own_file;
  if (!address.name.empty() && (!is_left_to_default(key, data) || file.has(address.name)))
    return file.open(address.name, key);
  if (file.holds_one_image()) return file.open(file.names().front(), key);
  // A model that was trained on single images takes the usual dataset of a file that has several.
  if (const std::string usual = DataConfig().input.front();
      key == "data.input" && has_case(spec) && file.has(usual))
    return file.open(usual, key);
  std::vector<std::string> names =
      file.is_own_output() ? std::vector<std::string>() : candidate_datasets(file);
  if (key == "data.input" && !beside) drop_mask_and_targets(names, data);
  if (names.size() > 1 && all_name_one_dataset(file, names)) names.resize(1);
  if (names.size() != 1 && address.name.empty()) {
    refuse("{}: it has {}{}; name one in {}, as in \"{}:/NAME\"", address.file.string(),
           count_of(names.size(), "volume"), names.empty() ? "" : ": " + list_some(names), key, spec);
  }
  return file.open(names.size() == 1 ? names.front() : address.name, key);
}

}  // namespace ag
