#include "experiment/init_text.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "config/quoting.h"
#include "config/writer.h"
#include "data/case_files.h"

namespace ag {
namespace {

// Starts with only the keys that the user gave.
class ConfigDraft {
 public:
  ConfigDraft(const Config& config, std::set<std::string> given, const std::filesystem::path& folder)
      : lines_(lines_of(config, folder)), shown_(std::move(given)) {}

  void show(const std::string& key, const std::string& comment) {
    line(key).comment = comment;
    shown_.insert(key);
  }

  // Commented out, unless it is shown already. No `value` stands for the one that it has.
  void suggest(const std::string& key, const std::string& comment, const std::string& value = "") {
    ConfigLine& suggestion = line(key);
    if (!shown_.insert(key).second && !suggestion.value.empty()) return;
    suggestion = {key, value.empty() ? suggestion.value : value, comment, true};
  }

  std::string text() {
    std::erase_if(lines_, [&](const ConfigLine& line) { return !shown_.contains(line.key); });
    return format_lines(lines_);
  }

 private:
  ConfigLine& line(const std::string& key) { return *std::ranges::find(lines_, key, &ConfigLine::key); }

  std::vector<ConfigLine> lines_;
  std::set<std::string> shown_;
};

void draft_files(ConfigDraft& draft, const DataLayout& layout, const Findings& found) {
  const char* noun = has_case(found.config.data.input.front()) ? "case" : "file";
  draft.show("data.train", count_of(layout.train.size(), noun) + ". Paths are relative to this config.");
  if (!layout.validation.empty()) {
    draft.show("data.validation",
               count_of(layout.validation.size(), noun) + ", by which the best model is chosen.");
  } else if (!found.held_out.empty()) {
    draft.show(
        "data.validation_fraction",
        fmt::format("Holds out {}, to choose the best model by.\nOr name other files with `validation`.",
                    found.held_out));
  } else {
    draft.suggest("data.validation",
                  "Nothing is held out, so every score is on training data. To name other files:",
                  R"("validation/*.h5")");
  }
}

void draft_datasets(ConfigDraft& draft, const DataLayout& layout, const Findings& found) {
  const DataConfig& data = found.config.data;
  std::vector<std::string> unused;
  unused.reserve(layout.unused.size());
  for (const std::string& name : layout.unused) unused.push_back(toml_string(name));
  draft.show(
      "data.input",
      fmt::format("{} on {}{} voxels. {}{}", count_of(found.inputs, "channel"), describe(found.smallest),
                  found.smallest == found.largest ? "" : " to " + describe(found.largest),
                  has_case(data.input.front())
                      ? "Files in this list are stacked as channels.\n{case} is a case's name, and a file "
                        "without an extension may be of any format."
                      : "Datasets in this list are stacked as channels.",
                  unused.empty() ? "" : "\nNot used: " + list_some(unused) + "."));
  if (has_case(data.input.front()) && found.inputs == 1)
    draft.suggest("data.channel_names",
                  "If the scans are CT, say so, to keep one scale for all:", R"(["CT"])");
  const Moments& values = found.sample.values;
  draft.show(
      "data.target",
      data.task == Task::regress && values.count > 0
          ? fmt::format("What to predict: values from {:.4g} to {:.4g}{}. NaN marks a voxel without one.",
                        values.low, values.high, found.sample.is_complete ? "" : " in a sample")
      : data.target.front().find(kSplitPlace) == std::string::npos
          ? "What to predict."
          : "What to predict. {split} is what follows \"images\" in the name of the input's folder.");
  if (!data.mask.empty())
    draft.show("data.mask", "A voxel exists where this is over 0.5. predict needs it too.");
  draft.suggest("data.mask", "If some voxels do not exist, a dataset that is over 0.5 where they do:",
                toml_string(found.unfit_mask.empty() ? "active" : found.unfit_mask));
  if (!data.axes.empty())
    draft.show("data.axes", "The order of the input's axes: c is channels, and t is time or samples.");
  draft.suggest("data.axes",
                fmt::format("The input's axes are taken from {}. c is channels, and t is time or samples.",
                            found.axes_source),
                toml_string(found.axes));
  draft.suggest("data.spacing",
                found.spacing
                    ? "Each file gives its own z, y, x voxel size in micrometres, with this median. Set it "
                      "only to overrule them."
                    : "The files give no voxel size. If voxels are not cubes, give z, y, x in any unit:",
                fmt::format("[{:.6g}]", fmt::join(found.spacing.value_or(kUnitCubes), ", ")));
  draft.show("data.normalize",
             "\"robust\" bounds outliers, and keeps the training set's scale if its volumes share one.\nOr "
             "\"volume\", "
             "\"dataset\", \"percentile\", \"peak\", \"none\".");
}

void draft_classes(ConfigDraft& draft, const Findings& found) {
  if (found.config.data.finds_objects()) {
    draft.suggest("data.background", "The id of the voxels that are no object:", "0");
    return draft.suggest("data.ignore_label", "If an id marks voxels that nobody labelled:", "-1");
  }
  const std::map<int64_t, double>& counts = found.sample.label_counts;
  std::vector<int64_t> labels;
  std::vector<std::string> shares;
  for (const auto& [label, count] : counts) {
    labels.push_back(label);
    shares.push_back(
        fmt::format("{} ({:.3g}%)", label, 100 * count / static_cast<double>(found.sample.counted)));
  }
  if (found.sample.is_complete)
    draft.show("data.classes", "Their shares of the voxels: " + list_some(shares) + ".");
  draft.suggest("data.classes",
                "train finds the classes. A sample of the data has: " + list_some(shares) + ".",
                fmt::format("[{}]", fmt::join(labels, ", ")));
  if (labels.empty()) return;
  if (!found.config.data.regions.empty())
    draft.show("data.regions", "Sets of classes that are scored as one. Mean Dice is over these.");
  draft.suggest("data.class_names",
                "For tables and reports:", fmt::format(R"({{ {} = "name" }})", labels.back()));
  draft.suggest("data.background",
                found.config.data.numbers_objects()
                    ? "The id of the voxels that are no object:"
                    : "Mean Dice leaves out the lowest label, or else this one:",
                std::to_string(labels.front()));
  draft.suggest("data.ignore_label", "If a label marks voxels that nobody labelled:",
                labels.front() < 0 ? std::to_string(labels.front()) : "255");
}

void draft_transform(ConfigDraft& draft, const DataConfig& data) {
  if (data.target_transform == TargetTransform::round)
    draft.show("data.target_transform", "Each label is taken to be the nearest whole number.");
  if (data.target_transform == TargetTransform::one_hot)
    draft.show("data.target_transform",
               "A voxel's class is the channel of the target that is set, counted from 0.");
  if (data.finds_objects())
    draft.show("data.target_transform", "The target numbers objects, and so will the predictions.");
  if (data.numbers_objects() && data.background)
    draft.show("data.background", "The id of the voxels that are no object.");
}

void draft_training(ConfigDraft& draft, const Config& config) {
  draft.suggest("model.architecture",
                R"("multigrid" sees far, and is the default. "gcn" is a plain stack of layers.)");
  draft.suggest("model.weights",
                R"(A matrix for each "direction", for each "axis", or one that is "shared".)");
  if (!config.train.max_seconds) {
    draft.suggest("train.max_seconds",
                  "train plans the model, the patches and the number of steps from the data, and says why.\n"
                  "To have it plan for a time of your own:",
                  "600");
  }
  if (config.head() == Head::sigmoid)
    draft.show("train.loss", "Each channel of the target is a label of its own.");
}

}  // namespace

std::string format_findings(const DataLayout& layout, const Findings& found,
                            const std::filesystem::path& folder) {
  ConfigDraft draft(found.config, layout.settings.given, folder);
  draft.show("data.task", R"("classify" predicts labels, and "regress" quantities.)");
  draft_files(draft, layout, found);
  draft_datasets(draft, layout, found);
  draft_transform(draft, found.config.data);
  if (found.config.head() == Head::softmax) draft_classes(draft, found);
  draft_training(draft, found.config);
  return "# Written by `anisogrid init`. docs/config.md has every key.\n\n" + draft.text();
}

}  // namespace ag
