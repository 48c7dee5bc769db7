#include "experiment/init_layout.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "data/case_files.h"
#include "data/dataset_lookup.h"
#include "data/files.h"
#include "data/formats.h"
#include "experiment/init_cases.h"
#include "experiment/init_dataset_json.h"
#include "inputs/inputs.h"
#include "inputs/usual_datasets.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

const UsualNames kTrainFolders{"train", "training"};
const UsualNames kValidationFolders{"validation", "val", "valid"};

std::optional<fs::path> subfolder_named(const fs::path& folder, const UsualNames& names) {
  for (const std::string& name : names) {
    if (std::error_code ignored; fs::is_directory(folder / name, ignored)) return folder / name;
  }
  return {};
}

bool is_for_validation(const PathSpec& spec) {
  std::error_code ignored;
  const fs::path file = fs::is_directory(spec.path(), ignored) ? spec.path() / "" : spec.path();
  return std::ranges::count(kValidationFolders, file.parent_path().filename().string()) > 0;
}

// A folder with train/ in it stands for that, and for val/ beside it.
void sort_arguments(std::span<const std::string> arguments, DataConfig& data, bool finds_validation) {
  std::vector<PathSpec> held;
  for (const std::string& argument : arguments) {
    if (arguments.size() > 1 && is_named_as_predictions(argument)) continue;
    const std::optional<fs::path> train = subfolder_named(argument, kTrainFolders);
    const PathSpec spec{.text = train.value_or(argument)};
    (is_for_validation(spec) ? held : data.train).push_back(spec);
    const std::optional<fs::path> validation =
        train ? subfolder_named(argument, kValidationFolders) : std::nullopt;
    if (validation) held.push_back({.text = *validation});
  }
  if (data.train.empty()) {
    if (held.empty()) refuse("FILE: these are all predictions, and not data to train on");
    data.train = held;
  } else if (finds_validation) {
    data.validation = held;
  }
}

// Those that an OME-Zarr keeps with its image.
std::vector<std::string> label_images_of(const storage::Container& file) {
  std::vector<std::string> names = file.holds_one_image() ? file.names() : std::vector<std::string>();
  std::erase_if(names, [](const std::string& name) { return !name.starts_with("labels/"); });
  return names;
}

// A shell completes a file's name from the working directory, but a config gives it from the first input.
void rebase_typed_files(DataConfig& data) {
  for (std::string* spec : {&data.target.front(), &data.mask}) {
    std::error_code ignored;
    if (!format_by_extension(*spec) || !fs::exists(*spec, ignored)) continue;
    const fs::path first = find_files(data.train, data, "FILE").front();
    if (!fs::exists(first.parent_path() / *spec, ignored))
      *spec = fs::relative(*spec, fs::absolute(first).parent_path());
  }
}

// Where a case is several files, it gives data.input and data.target. But for a file of named datasets it
// only returns where the labels are, such as "{stem}_labels.h5", since the file may have a better target.
std::string find_cases(DataLayout& layout) {
  DataConfig& data = layout.settings.config.data;
  std::set<std::string>& given = layout.settings.given;
  std::error_code ignored;
  const fs::path typed = given.contains("data.target") ? data.target.front() : "";
  const bool is_label_folder =
      data.target.size() == 1 && fs::is_directory(typed, ignored) && !is_one_volume(typed);
  if (data.lead > 0 || (!typed.empty() && !is_label_folder)) return {};
  const std::optional<CaseRoles> roles = find_case_roles(data.train, typed);
  if (!roles || (roles->labels.empty() && speaks_of_time(layout.settings.config))) return {};
  const auto file = open_container(roles->image_example);
  if (is_label_folder
          ? file->has(typed)
          : !dataset_named(file->names(), kTargetNames).empty() || !label_images_of(*file).empty())
    return {};
  const std::string& first = roles->images.front();
  if (!file->holds_one_image() && roles->images.size() == 1 && !roles->labels.empty() &&
      first.substr(first.find(kCasePlace)) == kCasePlace && fs::path(first).filename() == kCasePlace) {
    DataConfig found = data;
    take_case_roles(*roles, false, found);
    std::tie(data.train, data.validation) = std::tie(found.train, found.validation);
    given.erase("data.target");
    return with_case(found.target.front(), kStemPlace) + extension_of(roles->label_example);
  }
  const bool is_input_given = given.contains("data.input");
  if (is_input_given
          ? !has_case(data.input.front())
          : !file->holds_one_image() && (roles->labels.empty() || candidate_datasets(*file).size() > 1))
    return {};
  layout.unused = take_case_roles(*roles, is_input_given, data);
  given.insert({"data.input", "data.target"});
  return {};
}

// A shell's *.h5 also names files that only hold labels, which the config should not list.
std::vector<fs::path> volume_files(std::vector<PathSpec>& specs, const DataConfig& data,
                                   std::string_view what, const Log& log) {
  std::vector<fs::path> files = find_files(specs, data, what, log);
  const std::set kept(files.begin(), files.end());
  std::erase_if(specs, [&](const PathSpec& spec) {
    std::error_code ignored;
    return fs::is_regular_file(spec.path(), ignored) && !kept.contains(spec.path());
  });
  return files;
}

// A long list that is all of a folder is better written as the folder.
void shorten(std::vector<PathSpec>& specs, std::vector<fs::path> files, const DataConfig& data) {
  constexpr size_t kLongestList = 10;
  if (specs.size() <= kLongestList) return;
  const fs::path folder = files.front().parent_path();
  const std::vector<PathSpec> whole{{.base = folder, .text = "."}};
  std::vector<fs::path> all;
  if (!input_error_of([&] { all = find_files(whole, data, "FILE"); }).empty()) return;
  for (fs::path& file : all) file = folder / file.filename();
  std::ranges::sort(files);
  if (all == files) specs = whole;
}

// Hands out the volumes of one file, each to one key.
class DatasetChooser {
 public:
  DatasetChooser(const storage::Container& file, ConfigRequest& settings, std::string labels_beside)
      : file_(&file),
        labels_beside_(std::move(labels_beside)),
        settings_(settings),
        data_(settings.config.data),
        all_(file_->names()),
        left_(candidate_datasets(*file_)) {
    if (left_.empty())
      refuse("{}: it has no dataset of numbers that could be a volume", file.path().string());
    for (std::vector<std::string>* list : {&all_, &left_})
      std::erase_if(*list, [](const std::string& name) { return name.starts_with("boundary_conditions/"); });
    if (given("data.input")) take(data_.input);
    if (file_->holds_one_image() || has_case(data_.input.front())) left_.clear();
    if (given("data.target")) take(data_.target);
    take({data_.mask});
  }

  void choose() {
    if (!given("data.input"))
      data_.input =
          take({file_->holds_one_image() ? std::string(kCasePlace) : dataset_named(left_, kInputNames)});
    if (!given("data.target") && data_.lead == 0) data_.target = take({target()});
    if (!given("data.mask")) data_.mask = take({dataset_named(all_, kMaskNames)}).front();
    if (data_.input.front().empty()) {
      if (left_.size() != 1) ask("the input; name it with `input` NAME, once for each dataset to stack");
      data_.input = take({left_.front()});
    }
    if (!given("data.target") && data_.lead > 0) data_.target = data_.input;
    if (data_.target.front().empty() && file_->holds_one_image()) ask_for_labels();
    if (data_.target.front().empty()) {
      ask("the target; name it with `target` NAME, or with `target` '{stem}_labels.h5' if it is in a file "
          "beside. To "
          "predict a later time step, pass `overrides` data.lead=1");
    }
  }

  const std::vector<std::string>& left() const { return left_; }

 private:
  bool given(const std::string& key) const { return settings_.given.contains(key); }

  std::vector<std::string> take(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      for (std::vector<std::string>* list : {&all_, &left_})
        std::erase(*list, name.substr(name.starts_with('/') ? 1 : 0));
    }
    return names;
  }

  // Beside an input alone, "mask" means a segmentation.
  std::string target() const {
    if (const auto kept = label_images_of(*file_); !kept.empty()) return kept.size() == 1 ? kept.front() : "";
    if (std::string named = dataset_named(all_, kTargetNames); !named.empty()) return named;
    if (!labels_beside_.empty()) return labels_beside_;
    if (data_.input.front().empty()) return {};
    std::vector<std::string> others = left_;
    std::erase(others, dataset_named(left_, kMaskNames));
    return others.empty() ? dataset_named(left_, {"mask"}) : others.size() == 1 ? others.front() : "";
  }

  [[noreturn]] void ask_for_labels() const {
    if (const auto kept = label_images_of(*file_); !kept.empty())
      refuse("{} has {}; name the target with `target` NAME", file_->path().string(), list_some(kept));
    refuse(
        "nothing says where the labels of {} are; pass `target` with their folder or file, or with a pattern "
        "such as '{{case}}_drawn'. To predict a later time step, pass `overrides` data.lead=1",
        file_->path().string());
  }

  [[noreturn]] void ask(std::string_view question) const {
    std::vector<std::string> volumes = candidate_datasets(*file_);
    for (std::string& name : volumes) {
      if (file_->has(name)) name += fmt::format(" ({})", storage::describe(file_->open(name, "")->shape()));
    }
    refuse("{} has {}, and nothing says what is {}", file_->path().string(), list_some(volumes), question);
  }

  const storage::Container* file_;
  std::string labels_beside_;
  const ConfigRequest& settings_;
  DataConfig& data_;
  std::vector<std::string> all_;   // datasets that are not taken
  std::vector<std::string> left_;  // those of them that are likely volumes
};

}  // namespace

DataLayout guess_layout(std::span<const std::string> arguments, ConfigRequest settings, const Log& log) {
  DataLayout layout{std::move(settings)};
  DataConfig& data = layout.settings.config.data;
  const std::set<std::string>& given = layout.settings.given;
  if (given.contains("data.train"))
    refuse("`overrides` data.train: init takes the training files as its FILE arguments");
  if (data.input.empty() || data.target.empty())
    refuse("`overrides`: data.input and data.target must name a dataset");
  if (const auto described = arguments.size() == 1 ? dataset_json_of(arguments.front()) : std::nullopt) {
    take_dataset_json(layout.dataset_json = *described, layout.settings, log);
  } else {
    sort_arguments(arguments, data,
                   !given.contains("data.validation") && !given.contains("data.validation_fraction"));
  }
  const std::string labels_beside = find_cases(layout);
  rebase_typed_files(data);

  // The file to go by must not be one that only holds another's labels.
  DataConfig first_look = data;
  first_look.target.push_back(labels_beside);
  const std::vector<fs::path> files = find_files(data.train, first_look, "FILE");
  const auto first =
      std::ranges::find_if(files, [](const fs::path& file) { return !files_at(file).empty(); });
  std::vector<std::string> typed = given.contains("data.input") ? data.input : std::vector<std::string>();
  if (given.contains("data.target")) std::ranges::copy(data.target, std::back_inserter(typed));
  const FoldedFile file(open_container(first == files.end() ? files.front() : *first), typed);
  if (file.is_own_output())
    refuse("{} is a model or a prediction, and not data to train on", file.path().string());
  layout.simulation = take_simulation(file, !labels_beside.empty(), layout.settings, log);
  DatasetChooser chooser(file, layout.settings, labels_beside);
  chooser.choose();
  std::ranges::copy(chooser.left(), std::back_inserter(layout.unused));

  layout.train = volume_files(data.train, data, "FILE", log);
  layout.validation = volume_files(data.validation, data, "data.validation", log);
  shorten(data.train, layout.train, data);
  shorten(data.validation, layout.validation, data);
  return layout;
}

}  // namespace ag
