#include "experiment/init_layout.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "data/dataset_lookup.h"
#include "data/files.h"
#include "data/formats.h"
#include "inputs/inputs.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

// The likeliest first.
using UsualNames = std::vector<std::string>;
const UsualNames kTrainFolders{"train", "training"};
const UsualNames kValidationFolders{"validation", "val", "valid"};
const UsualNames kInputNames{"raw", "image", "images", "img", "input", "inputs", "volume", "data"};
const UsualNames kTargetNames{"label",        "labels",      "target", "targets", "segmentation", "seg",
                              "ground_truth", "groundtruth", "gt",     "truth",   "annotation"};
const UsualNames kMaskNames{"active", "actnum", "valid", "mask"};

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

// In any group, and in either case. Empty unless one alone has the likeliest name that occurs.
std::string dataset_named(std::span<const std::string> datasets, const UsualNames& names) {
  for (const std::string& name : names) {
    std::vector<std::string> found;
    std::ranges::copy_if(datasets, std::back_inserter(found), [&](const std::string& dataset) {
      return lower_case(dataset.substr(dataset.rfind('/') + 1)) == name;
    });
    if (!found.empty()) return found.size() == 1 ? found.front() : "";
  }
  return {};
}

// Such as "{stem}_labels.h5". The first few files are tried, since the very first may be such a file itself.
std::string companion_of(std::span<const fs::path> files) {
  constexpr size_t kMostTried = 8;
  UsualNames names = kTargetNames;
  names.insert(names.end(), {"mask", "masks"});
  for (const fs::path& file : files.first(std::min(files.size(), kMostTried))) {
    for (const std::string& name : names) {
      for (const std::string& stem : {"{stem}_" + name, "{stem}-" + name, "{stem}." + name, name + "/{stem}",
                                      fmt::format("../{}/{{stem}}", name)}) {
        for (const std::string& extension : {file.extension().string(), std::string(".h5")}) {
          const fs::path other = DatasetAddress(file, stem + extension).file;
          std::error_code ignored;
          if (fs::is_regular_file(other, ignored) && !fs::equivalent(other, file, ignored))
            return stem + extension;
        }
      }
    }
  }
  return {};
}

// A shell's *.h5 also names files that only hold labels, which the config should not list.
std::vector<fs::path> volume_files(std::vector<PathSpec>& specs, const DataConfig& data,
                                   std::string_view what) {
  std::vector<fs::path> files = find_files(specs, data, what);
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
  DatasetChooser(const fs::path& path, ConfigRequest& settings)
      : file_(open_container(path)),
        settings_(settings),
        data_(settings.config.data),
        all_(file_->names()),
        left_(candidate_datasets(*file_)) {
    if (file_->is_own_output())
      refuse("{} is a model or a prediction, and not data to train on", path.string());
    if (left_.empty()) refuse("{}: it has no dataset of numbers that could be a volume", path.string());
    if (given("data.input")) take(data_.input);
    if (given("data.target")) take(data_.target);
    take({data_.mask});
  }

  void choose() {
    if (!given("data.input")) data_.input = take({dataset_named(left_, kInputNames)});
    if (!given("data.target") && data_.lead == 0) data_.target = take({target()});
    if (!given("data.mask")) data_.mask = take({dataset_named(all_, kMaskNames)}).front();
    if (data_.input.front().empty()) {
      if (left_.size() != 1) ask("the input; name it with `input` NAME, once for each dataset to stack");
      data_.input = take({left_.front()});
    }
    if (!given("data.target") && data_.lead > 0) data_.target = data_.input;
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
    if (std::string named = dataset_named(all_, kTargetNames); !named.empty()) return named;
    if (std::string beside = companion_of({&file_->path(), 1}); !beside.empty()) return beside;
    if (data_.input.front().empty()) return {};
    std::vector<std::string> others = left_;
    std::erase(others, dataset_named(left_, kMaskNames));
    return others.empty() ? dataset_named(left_, {"mask"}) : others.size() == 1 ? others.front() : "";
  }

  [[noreturn]] void ask(std::string_view question) const {
    std::vector<std::string> volumes = candidate_datasets(*file_);
    for (std::string& name : volumes) {
      if (file_->has(name)) name += fmt::format(" ({})", storage::describe(file_->open(name, "")->shape()));
    }
    refuse("{} has {}, and nothing says what is {}", file_->path().string(), list_some(volumes), question);
  }

  std::unique_ptr<const storage::Container> file_;
  const ConfigRequest& settings_;
  DataConfig& data_;
  std::vector<std::string> all_;   // datasets that are not taken
  std::vector<std::string> left_;  // those of them that are likely volumes
};

}  // namespace

DataLayout guess_layout(std::span<const std::string> arguments, ConfigRequest settings) {
  DataLayout layout{std::move(settings)};
  DataConfig& data = layout.settings.config.data;
  const std::set<std::string>& given = layout.settings.given;
  if (given.contains("data.train"))
    refuse("`overrides` data.train: init takes the training files as its FILE arguments");
  if (data.input.empty() || data.target.empty())
    refuse("`overrides`: data.input and data.target must name a dataset");
  sort_arguments(arguments, data,
                 !given.contains("data.validation") && !given.contains("data.validation_fraction"));

  // The file to go by must not be one that only holds another's labels.
  DataConfig first_look = data;
  first_look.target.push_back(companion_of(find_files(data.train, data, "FILE")));
  DatasetChooser chooser(find_files(data.train, first_look, "FILE").front(), layout.settings);
  chooser.choose();
  layout.unused = chooser.left();

  layout.train = volume_files(data.train, data, "FILE");
  layout.validation = volume_files(data.validation, data, "data.validation");
  shorten(data.train, layout.train, data);
  shorten(data.validation, layout.validation, data);
  return layout;
}

}  // namespace ag
