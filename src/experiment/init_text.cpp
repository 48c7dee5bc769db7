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

std::vector<std::string> as_toml_strings(std::vector<std::string> names) {
  for (std::string& name : names) name = toml_string(name);
  return names;
}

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

std::string axes_comment(const DataLayout& layout, const Findings& found) {
  const std::string& evidence = layout.simulation.axes_evidence;
  if (found.samples == 0 && evidence.empty())
    return "The order of the input's axes: c is channels, and t is time or samples.";
  std::vector<std::string> counts;
  if (found.samples > 0) counts.push_back(count_of(found.samples, "sample"));
  if (found.steps > 0) counts.push_back(count_of(found.steps, "time step"));
  return fmt::format(
      "The order of the input's axes{}: n is samples, t is time, and c is channels.\n"
      "The grid's axes are called z, y and x as they are stored, with x last. The first file has {}.",
      evidence.empty() ? "" : ", from " + evidence, fmt::join(counts, " of "));
}

void draft_datasets(ConfigDraft& draft, const DataLayout& layout, const Findings& found) {
  const DataConfig& data = found.config.data;
  const std::vector<std::string> unused = as_toml_strings(layout.unused);
  draft.show(
      "data.input",
      fmt::format(
          "{} on {}{} voxels. {}{}", count_of(found.inputs, "channel"), describe(found.smallest),
          found.smallest == found.largest ? "" : " to " + describe(found.largest),
          has_case(data.input.front())
              ? "Files in this list are stacked as channels.\n{case} is a case's name, and a file "
                "without an extension may be of any format."
          : data.input.front().find('*') != std::string::npos
              ? "Datasets in this list are stacked as channels.\nThe star stands for each sample's group."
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
  if (!data.axes.empty()) draft.show("data.axes", axes_comment(layout, found));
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

void draft_forecast(ConfigDraft& draft, const DataLayout& layout, const Findings& found) {
  const Config& config = found.config;
  const int lead = config.data.lead;
  if (layout.simulation.sets_lead) {
    draft.show(
        "data.lead",
        "No dataset is named as a target, so this is a forecast. It looks this many time steps ahead.\n"
        "To predict one field from others at the same time, name them, and leave this out.");
  }
  if (lead == 0) return;
  if (found.steps > 2 * int64_t{lead}) {
    draft.suggest("data.history",
                  "Earlier steps show which way the fields are moving. To give the model one more:",
                  fmt::format("[0, {}]", lead));
  }
  if (config.data.task == Task::regress && !config.train.unroll &&
      found.steps > 4 * int64_t{lead} + config.data.longest_lag())
    draft.suggest("train.unroll", "If rollouts drift, to train through several forecasts in a row:", "4");
}

void draft_simulation(ConfigDraft& draft, const DataLayout& layout, const Findings& found) {
  const std::vector<std::string> others = as_toml_strings(found.possible_scalars);
  if (!found.config.data.scalars.empty() && !layout.settings.given.contains("data.scalars")) {
    draft.show(
        "data.scalars",
        "Parameters that differ between the samples. Each is an input too." +
            (others.empty() ? ""
                            : "\nAdd any of these that is known beforehand: " + list_some(others) + "."));
  } else if (!others.empty()) {
    draft.suggest("data.scalars",
                  "These numbers differ between the samples or steps. To make inputs of those that are known "
                  "beforehand:",
                  fmt::format("[{}]", fmt::join(others, ", ")));
  }
  if (found.decades) {
    draft.show("data.target_transform",
               fmt::format(
                   "The target is positive and spans decades: 98% of it lies from {:.3g} to {:.3g}. So its "
                   "logarithm is learnt,\nwhich makes errors relative and predictions positive. Or \"none\".",
                   found.decades->low, found.decades->high));
  }
  if (layout.simulation.sets_boundary) {
    draft.show("model.boundary", "Along z, y and x, from the file's boundary conditions.");
  } else if (layout.simulation.is_simulation && found.config.data.task == Task::regress) {
    draft.suggest("model.boundary",
                  "If the grid wraps round; or a list, with one for each of z, y and x:", R"("periodic")");
  }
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
  draft_forecast(draft, layout, found);
  draft_simulation(draft, layout, found);
  if (found.config.head() == Head::softmax) draft_classes(draft, found);
  draft_training(draft, found.config);
  return "# Written by `anisogrid init`. docs/config.md has every key.\n\n" + draft.text();
}

}  // namespace ag
