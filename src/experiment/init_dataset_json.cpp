#include "experiment/init_dataset_json.h"

#include <fmt/ranges.h>

#include <charconv>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/case_files.h"
#include "data/files.h"
#include "data/formats.h"
#include "storage/one_image.h"

namespace ag {
namespace {

namespace fs = std::filesystem;
using OrderedJson = nlohmann::ordered_json;

constexpr const char* kDatasetJson = "dataset.json";
constexpr const char* kSplitsJson = "splits_final.json";
constexpr const char* kImagesTr = "imagesTr";
constexpr const char* kLabelsTr = "labelsTr";

// Numbers are written with and without quotes.
std::optional<int64_t> whole_number_in(const OrderedJson& value) {
  if (value.is_number_integer()) return value.get<int64_t>();
  if (!value.is_string()) return {};
  const auto& text = value.get_ref<const std::string&>();
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::string as_one_line(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return name;
}

// By their stems. Hidden files, such as the "._" ones that macOS leaves in archives, are none.
std::map<std::string, fs::path> volumes_by_stem(const fs::path& folder) {
  std::map<std::string, fs::path> volumes;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path& path = entry.path();
    if (format_by_extension(path) && !path.filename().string().starts_with('.') &&
        !is_named_as_predictions(path))
      volumes.emplace(stem_of(path), path);
  }
  return volumes;
}

// "CASE_0001" is channel 1 of CASE.
std::optional<std::pair<std::string, int64_t>> case_and_channel(const std::string& stem) {
  constexpr size_t kSuffix = 5;
  if (stem.size() <= kSuffix || stem[stem.size() - kSuffix] != '_') return {};
  const std::optional<int64_t> channel = whole_number_in(stem.substr(stem.size() - kSuffix + 1));
  return channel ? std::optional(std::pair(stem.substr(0, stem.size() - kSuffix), *channel)) : std::nullopt;
}

// A file that cannot be opened is reported when it is read.
bool states_voxel_size(const fs::path& image) {
  std::vector<storage::AxisTags::Tag> tags;
  input_error_of(
      [&] { tags = open_container(image)->open(storage::OneImageContainer::kName, "")->axis_tags().tags; });
  return !tags.empty() &&
         std::ranges::all_of(tags, [](const storage::AxisTags::Tag& tag) { return tag.step > 0; });
}

Spacing spacing_in_json(const fs::path& file) {
  const OrderedJson json = OrderedJson::parse(std::ifstream(file), nullptr, false);
  const OrderedJson sizes = json.is_object() ? json.value("spacing", OrderedJson()) : OrderedJson();
  const auto is_size = [](const OrderedJson& size) { return size.is_number() && size.get<double>() > 0; };
  if (!sizes.is_array() || sizes.size() != 3 || !std::ranges::all_of(sizes, is_size))
    refuse(R"({}: it should have the sizes of a voxel along z, y and x, as in {{"spacing": [2, 0.5, 0.5]}})",
           file.string());
  return {sizes[0].get<double>(), sizes[1].get<double>(), sizes[2].get<double>()};
}

bool chooses_validation(const ConfigRequest& settings) {
  return settings.given.contains("data.validation") || settings.given.contains("data.validation_fraction");
}

bool has_validation_folders(const fs::path& folder) {
  return !volumes_by_stem(folder / "imagesVa").empty() && !volumes_by_stem(folder / "labelsVa").empty();
}

bool has_splits(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / kSplitsJson, ignored);
}

// The names of the cases under "train" or "val".
std::set<std::string> first_fold_of(const fs::path& file, const char* part) {
  const OrderedJson folds = OrderedJson::parse(std::ifstream(file), nullptr, false);
  const bool has_fold = folds.is_array() && !folds.empty() && folds.front().is_object();
  const OrderedJson names = has_fold ? folds.front().value(part, OrderedJson()) : OrderedJson();
  if (!names.is_array() || names.empty() || !std::ranges::all_of(names, &OrderedJson::is_string))
    refuse(R"({}: it should list folds, as in [{{"train": ["a", "b"], "val": ["c"]}}])", file.string());
  return names.get<std::set<std::string>>();
}

class DatasetJson {
 public:
  DatasetJson(const fs::path& path, ConfigRequest& settings, const Log& log)
      : path_(path),
        folder_(path.parent_path()),
        settings_(settings),
        data_(settings.config.data),
        log_(log) {
    std::ifstream stream(path);
    if (!stream) refuse("cannot read {}", path.string());
    try {
      json_ = OrderedJson::parse(stream);
    } catch (const OrderedJson::exception& error) {
      const std::string_view cause = error.what();
      blame(fmt::format("it is not valid JSON:{}", cause.substr(cause.find(']') + 1)));
    }
    if (!json_.is_object()) blame("it is not a JSON object");
  }

  void take() {
    const std::vector<std::string> channels = channel_names();
    if (!given("data.input")) give("data.channel_names", data_.channel_names, channels);
    take_files(channels.size());
    // These say that the labels mean something else, or are to be learnt in another way.
    if (data_.task == Task::classify && settings_.config.head() == Head::softmax &&
        !data_.numbers_objects() && !given("data.classes"))
      take_labels();
  }

 private:
  [[noreturn]] void blame(std::string_view problem) const { refuse("{}: {}", path_.string(), problem); }
  void warn(std::string_view problem) const {
    log_.note(fmt::format("warning: {}: {}", path_.string(), problem));
  }
  bool given(const std::string& key) const { return settings_.given.contains(key); }

  template <class T, class Value>
  void give(const std::string& key, T& member, const Value& value) {
    if (settings_.given.insert(key).second) member = value;
  }

  const OrderedJson& table(const char* key) const {
    if (!json_.contains(key) || !json_[key].is_object() || json_[key].empty())
      blame(fmt::format("it needs \"{}\", as an object with at least one entry", key));
    return json_[key];
  }

  std::vector<std::string> channel_names() const {
    const char* key =
        json_.contains("modality") && !json_.contains("channel_names") ? "modality" : "channel_names";
    std::vector<std::string> names(table(key).size());
    for (const auto& [number, name] : table(key).get_ref<const OrderedJson::object_t&>()) {
      const int64_t channel = whole_number_in(number).value_or(-1);
      if (channel < 0 || channel >= std::ssize(names) || !name.is_string() || !names[channel].empty())
        blame(fmt::format(R"("{}" must give a name for each channel from "0" on, as in {{"0": "CT"}})", key));
      const auto text = name.get<std::string>();
      names[channel] = text.empty() ? number : as_one_line(text);
    }
    return names;
  }

  void take_files(size_t channels) {
    const fs::path image_folder = folder_ / kImagesTr;
    if (json_.contains("dataset") && !fs::is_directory(image_folder)) {
      blame(
          R"(it lists its files under "dataset", which init does not follow; pass the folder that holds them)");
    }
    if (const OrderedJson ending = json_.value("file_ending", OrderedJson());
        ending.is_string() && !format_by_extension("file" + ending.get<std::string>())) {
      blame(fmt::format("its files end in {}, but these formats can be read: {}", ending.dump(),
                        list_formats(&storage::Format::name, ", ")));
    }
    const auto images = volumes_by_stem(image_folder);
    const auto labels = volumes_by_stem(folder_ / kLabelsTr);
    if (images.empty()) blame(fmt::format("there are no images in {}", image_folder.string()));
    if (labels.empty() && !given("data.target"))
      blame(fmt::format("there are no labels in {}", (folder_ / kLabelsTr).string()));
    data_.train = {{.text = image_folder}};
    const bool finds_validation = !chooses_validation(settings_);
    if (finds_validation && has_validation_folders(folder_))
      data_.validation = {{.text = folder_ / "imagesVa"}};

    // A case's own name may end in four digits too, so it is the labels that tell.
    int64_t lead_of_split = 0;
    for (const auto& [stem, file] : images) {
      const auto parts = case_and_channel(stem);
      lead_of_split += labels.contains(stem)                                        ? -1
                       : parts && (labels.empty() || labels.contains(parts->first)) ? 1
                                                                                    : 0;
    }
    std::map<std::string, fs::path> cases;
    for (const auto& [stem, file] : images) {
      const auto parts = lead_of_split > 0 ? case_and_channel(stem) : std::pair(stem, int64_t{0});
      if (!parts) continue;
      if (parts->second >= static_cast<int64_t>(channels) && !given("data.input"))
        blame(fmt::format("it names {}, but there is {}", count_of(channels, "channel"), file.string()));
      cases.emplace(parts->first, file);
    }
    compare_cases(cases, labels);
    if (finds_validation && data_.validation.empty() && has_splits(folder_)) take_first_fold(cases);
    if (!given("data.spacing")) take_spacing(cases);
    // Other names, such as img0001 beside label0001, are left to be found as in any folder.
    if (lead_of_split == 0) return;
    std::vector<std::string> patterns;
    for (size_t c = 0; c < (lead_of_split > 0 ? channels : 0); ++c)
      patterns.push_back(fmt::format("{}_{:04}", kCasePlace, c));
    give("data.input", data_.input, patterns.empty() ? std::vector{std::string(kCasePlace)} : patterns);
    give("data.target", data_.target, std::vector{fmt::format("../labels{}/{}", kSplitPlace, kCasePlace)});
  }

  // People write their own folds to keep each patient's scans on one side.
  void take_first_fold(const std::map<std::string, fs::path>& cases) {
    const fs::path file = folder_ / kSplitsJson;
    std::map<std::string, fs::path> left = cases;
    const auto files_of = [&](const char* part) {
      std::vector<PathSpec> files;
      for (const std::string& name : first_fold_of(file, part)) {
        if (left.erase(name) == 0) {
          refuse("{}: its fold 0 has the case {}{}; correct it, or set data.validation_fraction",
                 file.string(), name, cases.contains(name) ? " on both sides" : ", which imagesTr lacks");
        }
        files.push_back({.text = cases.at(name)});
      }
      return files;
    };
    data_.train = files_of("train");
    data_.validation = files_of("val");
    if (left.empty()) return;
    std::vector<std::string> names;
    names.reserve(left.size());
    for (const auto& [name, image] : left) names.push_back(name);
    log_.note(fmt::format("warning: {}: these cases are left out, since its fold 0 does not list them: {}",
                          file.string(), list_some(names)));
  }

  // nnU-Net keeps the spacing of a TIFF in CASE.json beside it.
  void take_spacing(const std::map<std::string, fs::path>& cases) {
    constexpr double kRounding = 1e-3;
    std::optional<Spacing> common;
    fs::path first;
    for (const auto& [name, image] : cases) {
      const fs::path file = image.parent_path() / (name + ".json");
      if (std::error_code ignored; format_by_extension(image) != format_by_extension("file.tif") ||
                                   !fs::is_regular_file(file, ignored) || states_voxel_size(image)) {
        continue;
      }
      const Spacing own = spacing_in_json(file);
      if (!common) std::tie(common, first) = std::tie(own, file);
      if (!std::ranges::equal(own, *common,
                              [](double a, double b) { return std::abs(a / b - 1) < kRounding; })) {
        refuse(
            "{} and {} have different spacings, and data.spacing is one for all files; save each image's "
            "voxel size in its TIFF",
            first.string(), file.string());
      }
    }
    if (common) give("data.spacing", data_.spacing, common);
  }

  // The Decathlon and nnU-Net 1 list their cases, and train on no others.
  std::set<std::string> listed_cases() const {
    std::set<std::string> names;
    for (const OrderedJson& entry : json_.value("training", OrderedJson::array())) {
      if (entry.is_object() && entry.contains("image") && entry["image"].is_string())
        names.insert(stem_of(entry["image"].get<std::string>()));
    }
    return names;
  }

  void compare_cases(const std::map<std::string, fs::path>& cases,
                     const std::map<std::string, fs::path>& labels) {
    const std::set<std::string> listed = listed_cases();
    std::vector<std::string> absent;
    std::ranges::copy_if(listed, std::back_inserter(absent),
                         [&](const std::string& name) { return !cases.contains(name); });
    std::vector<std::string> unlisted;
    std::vector<PathSpec> kept;
    for (const auto& [name, file] : cases) {
      if (listed.contains(name)) {
        kept.push_back({.text = file});
      } else {
        unlisted.push_back(name);
      }
    }
    if (!absent.empty()) warn(fmt::format("it lists cases that {} lacks: {}", kImagesTr, list_some(absent)));
    if (!kept.empty() && !unlisted.empty()) {
      warn("these cases are left out, since it does not list them: " + list_some(unlisted));
      data_.train = kept;
    }
    const std::optional<int64_t> count = whole_number_in(json_.value("numTraining", OrderedJson()));
    if (listed.empty() && count && count != std::ssize(cases))
      warn(fmt::format("its numTraining is {}, but {} has {}", *count, kImagesTr,
                       count_of(cases.size(), "case")));
    std::vector<std::string> lone;
    for (const auto& [name, file] : labels) {
      if (!cases.contains(name)) lone.push_back(name);
    }
    if (!lone.empty() && lone.size() < labels.size())
      warn(fmt::format("these cases have labels, but no image in {}: {}", kImagesTr, list_some(lone)));
  }

  // nnU-Net 2 has {"liver": 1, "whole": [1, 2]}, and the others {"1": "liver"}.
  std::vector<ClassRegion> named_sets() const {
    const auto& entries = table("labels").get_ref<const OrderedJson::object_t&>();
    if (entries.size() > kMostClasses) blame(fmt::format("it has more than {} labels", kMostClasses));
    const bool is_by_label = std::ranges::all_of(
        entries, [](const auto& entry) { return whole_number_in(entry.first) && entry.second.is_string(); });
    std::vector<ClassRegion> sets;
    for (const auto& [key, value] : entries) {
      ClassRegion& set =
          sets.emplace_back(ClassRegion{as_one_line(is_by_label ? value.get<std::string>() : key)});
      for (const OrderedJson& item : is_by_label ? OrderedJson(key) : value) {
        const std::optional<int64_t> label = whole_number_in(item);
        if (!label) blame(fmt::format("the labels of {} are not whole numbers", set.name));
        if (!set.holds(*label)) set.labels.push_back(*label);
      }
      if (set.labels.empty()) blame(fmt::format("{} has no label", set.name));
    }
    return sets;
  }

  void take_labels() {
    std::vector<ClassRegion> sets = named_sets();
    if (const auto ignored = std::ranges::find(sets, "ignore", &ClassRegion::name); ignored != sets.end()) {
      const int64_t label = ignored->labels.front();
      const auto has_it = [&](const ClassRegion& set) { return set.holds(label); };
      if (ignored->labels.size() > 1 || std::ranges::count_if(sets, has_it) > 1)
        blame(R"("ignore" must be one label that nothing else has)");
      give("data.ignore_label", data_.ignore_label, label);
      sets.erase(ignored);
    }
    for (ClassRegion& set : sets) std::erase(set.labels, data_.ignore_label);
    std::erase_if(sets, [](const ClassRegion& set) { return set.labels.empty(); });
    const auto is_background = [](const ClassRegion& set) {
      return lower_case(set.name) == "background" && set.labels.size() == 1;
    };
    const auto named = std::ranges::find_if(sets, is_background);
    const int64_t background = named == sets.end() ? 0 : named->labels.front();
    std::set<int64_t> classes;
    if (background != data_.ignore_label) classes.insert(background);
    for (const ClassRegion& set : sets) classes.insert(set.labels.begin(), set.labels.end());
    if (classes.size() < 2) blame("it names no label but the background");
    give("data.task", data_.task, Task::classify);
    give("data.classes", data_.classes, std::vector(classes.begin(), classes.end()));
    if (classes.contains(background) && background != *classes.begin())
      give("data.background", data_.background, background);
    give("data.class_names", data_.class_names, class_names_of(sets, classes));
    std::erase_if(sets, [&](const ClassRegion& set) { return set.labels == std::vector{background}; });
    if (std::ranges::all_of(sets, [](const ClassRegion& set) { return set.labels.size() == 1; })) return;
    give("data.regions", data_.regions, sets);
    check_class_order(sets);
  }

  // A label takes the name of the smallest set that has it. What the smaller sets leave of "tumour" is
  // "tumour (rest)", since its volume is not the tumour's.
  static std::map<int64_t, std::string> class_names_of(std::vector<ClassRegion> sets,
                                                       std::set<int64_t> unnamed) {
    std::ranges::stable_sort(sets, {}, [](const ClassRegion& set) { return set.labels.size(); });
    std::map<int64_t, std::string> names;
    for (const ClassRegion& set : sets) {
      std::vector<int64_t> own;
      std::ranges::copy_if(set.labels, std::back_inserter(own),
                           [&](int64_t label) { return unnamed.erase(label) > 0; });
      for (const int64_t label : set.name.empty() ? std::vector<int64_t>() : own)
        names[label] = set.name + (set.labels.size() == 1 ? "" : own.size() == 1 ? " (rest)" : " (part)");
    }
    return names;
  }

  // nnU-Net paints each region in turn with its entry of regions_class_order, which normally gives the files'
  // own labels back. Those are what a model here predicts.
  void check_class_order(std::span<const ClassRegion> regions) const {
    const OrderedJson order = json_.value("regions_class_order", OrderedJson());
    if (order.is_null()) return;
    if (!order.is_array() || order.size() != regions.size() ||
        !std::ranges::all_of(order,
                             [](const OrderedJson& item) { return whole_number_in(item).has_value(); }))
      blame(fmt::format("regions_class_order must list a label for each of its {}",
                        count_of(regions.size(), "region")));
    std::map<int64_t, int64_t> painted;
    for (size_t r = 0; r < regions.size(); ++r) {
      for (const int64_t label : regions[r].labels) painted[label] = whole_number_in(order[r]).value();
    }
    for (const auto& [label, paint] : painted) {
      if (label != paint)
        warn(
            fmt::format("regions_class_order would turn the label {} into {}, but predictions keep it as the "
                        "files have it",
                        label, paint));
    }
  }

  fs::path path_;
  fs::path folder_;
  ConfigRequest& settings_;
  DataConfig& data_;
  const Log& log_;
  OrderedJson json_;
};

}  // namespace

std::optional<fs::path> dataset_json_of(const fs::path& argument) {
  const fs::path path = tidy_path(argument);
  std::error_code ignored;
  if (path.filename() == kDatasetJson) return path;
  const fs::path folder = path.filename() == kImagesTr ? path.parent_path() : path;
  if (!fs::is_regular_file(folder / kDatasetJson, ignored)) return {};
  // Other tools have files of that name too.
  const OrderedJson json = OrderedJson::parse(std::ifstream(folder / kDatasetJson), nullptr, false);
  const bool is_ours = fs::is_directory(folder / kImagesTr, ignored) || json.contains("numTraining");
  return is_ours ? std::optional(folder / kDatasetJson) : std::nullopt;
}

void take_dataset_json(const fs::path& path, ConfigRequest& settings, const Log& log) {
  DatasetJson(path, settings, log).take();
}

std::string remark_on_folds(const fs::path& path, const ConfigRequest& settings) {
  const fs::path folder = path.parent_path();
  if (chooses_validation(settings) || has_validation_folders(folder))
    return has_splits(folder) ? fmt::format("{} is not used.", kSplitsJson) : "";
  if (has_splits(folder)) return fmt::format("The cases are divided as in fold 0 of {}.", kSplitsJson);
  return fmt::format("nnU-Net's folds are not used. For fold 0, copy {} beside {} and run init again.",
                     kSplitsJson, kDatasetJson);
}

}  // namespace ag
