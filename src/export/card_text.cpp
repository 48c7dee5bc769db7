#include <fmt/ranges.h>

#include "base/text.h"
#include "config/names.h"
#include "export/input_channels.h"
#include "export/model_card.h"
#include "export/model_facts.h"
#include "model/coding_tables.h"
#include "model/private_names.h"
#include "render/table.h"

namespace ag {
namespace {

class CardWriter {
 public:
  explicit CardWriter(const Model& model)
      : model_(model),
        config_(without_file_names(model.config)),
        data_(config_.data),
        coding_(model),
        inputs_(describe_inputs(model, data_)) {}

  std::string text() && {
    text_ = model_.network().describe() + "\n\nIt expects\n";
    add_channels();
    add_grid();
    add_values();
    text_ += "\nIt gives\n";
    config_.head() == Head::linear ? add_quantities() : add_classes();
    if (data_.lead > 0) {
      line("forecast",
           fmt::format("{} ahead{}", count_of(data_.lead, "step"),
                       model_.lead_seconds ? fmt::format(", which is {:g} s", *model_.lead_seconds) : ""));
    }
    add_scores();
    return std::move(text_);
  }

 private:
  void line(std::string_view heading, const std::string& words) {
    if (!words.empty()) text_ += fmt::format("  {:<13}{}\n", heading, words);
  }

  std::string channel_name(size_t channel) const {
    if (!is_stacked() && channel >= data_.channel_names.size()) return fmt::format("channel {}", channel);
    const DescribedInput& input = inputs_[channel];
    return input.name + (input.in_time.lag > 0 ? fmt::format(" at t-{}", input.in_time.lag) : "");
  }

  // What the normalisation is given of it.
  std::string encoded_name(int channel) const {
    const auto own = [&](int64_t c) {
      return (std::ranges::binary_search(coding_.logarithms, c) ? "log " : "") + channel_name(c);
    };
    const int64_t other = coding_.subtrahends[channel];
    return other == InputChannel::kNone ? own(channel) : own(channel) + " minus " + own(other);
  }

  // Whether it has more inputs than its datasets have channels, or takes those from other times.
  bool is_stacked() const { return data_.longest_lag() > 0 || data_.uniform_channels() > 0; }

  void add_channels() {
    std::vector<std::string> names(is_stacked() ? inputs_.size()
                                                : std::min(inputs_.size(), data_.channel_names.size()));
    for (size_t c = 0; c < names.size(); ++c) names[c] = channel_name(c);
    line("input", count_of(model_.inputs, "channel") + (names.empty() ? "" : ": ") + list_some(names));
    line("datasets", list_some(data_.input));
    if (data_.longest_lag() > 0)
      line("history", fmt::format("{} steps back", fmt::join(data_.history, ", ")));
    line("scalars", list_some(data_.scalars));
    std::vector<std::string> clocks;
    for (const Clock clock : data_.clock.value_or(std::vector<Clock>())) clocks.push_back(name_of(clock));
    if (!clocks.empty()) line("clock", list_some(clocks) + ", from the file's time coordinate");
    if (!data_.mask.empty()) line("mask", data_.mask + "; nothing is predicted outside it");
  }

  void add_grid() {
    if (const std::optional<Spacing> spacing = working_spacing(model_)) {
      const std::string unit = spacing_unit(model_);
      line("spacing",
           fmt::format("{:.6g} {} (z, y, x); volumes are {}resampled to it", fmt::join(*spacing, " x "),
                       unit == "data.spacing" ? "in the unit of data.spacing" : unit,
                       config_.model.resamples() ? "" : "not "));
    } else {
      line("spacing", "not known; volumes are taken as they are");
    }
    if (const std::string orientation = stated_orientation(model_); !orientation.empty())
      line("orientation", orientation + " (x, y, z); scans are turned to it");
    std::vector<std::string> descending;
    std::vector<std::string> periodic;
    for (int axis = 0; axis < 3; ++axis) {
      if (data_.direction && (*data_.direction)[axis] == Direction::descending)
        descending.emplace_back(1, "zyx"[axis]);
      if (config_.model.periodic()[axis]) periodic.emplace_back(1, "zyx"[axis]);
    }
    line("descending", list_some(descending));
    line("periodic", list_some(periodic));
  }

  void add_values() {
    constexpr size_t kMostListed = 8;
    const Normalization& normalization = model_.normalization;
    const Normalize mode = normalization.mode;
    line("normalize", fmt::format("{}: {}", name_of(mode),
                                  mode == Normalize::robust    ? normalization.robust.describe()
                                  : mode == Normalize::dataset ? "one scale for all volumes"
                                  : mode == Normalize::none    ? "values are taken as they are"
                                                               : "a scale for each volume"));
    const Scaling& scale = training_scale(model_);
    for (int c = 0; c < static_cast<int>(std::min(scale.scale.size(), kMostListed)); ++c) {
      if (inputs_[c].kind == DescribedInput::Kind::clock) continue;
      std::string words = fmt::format("{} had mean {:.4g} and deviation {:.4g}", encoded_name(c),
                                      scale.offset[c], scale.scale[c]);
      if (!scale.bounds.empty() && inputs_[c].kind == DescribedInput::Kind::field) {
        words += fmt::format(", from {:.4g} to {:.4g}", scale.undo(c, scale.bounds[c][0]),
                             scale.undo(c, scale.bounds[c][1]));
      }
      line(c == 0 ? "in training" : "", words);
    }
  }

  void add_quantities() {
    line("predictions", count_of(model_.outputs, "channel") + " of values in the target's units");
    line("units", list_some(model_.target_units));
    if (coding_.exponentiates) {
      line("logarithm",
           fmt::format("the network learnt that of the target{}",
                       coding_.logarithms.empty() ? "" : " and of the state, which must be over 0"));
    }
    if (model_.coding().has_bases())
      line("differences", "the network learnt the change, which is added to the input");
    if (!coding_.floors.empty())
      line("floor", fmt::format("channel {} is never below 0", fmt::join(coding_.floors, ", ")));
  }

  void add_classes() {
    const bool overlap = config_.head() == Head::sigmoid;
    line("predictions", overlap ? "a probability for each label, and labels may overlap"
                                : "a probability for each class, in this order");
    for (int c = 0; c < model_.outputs; ++c) {
      const int64_t label = overlap ? c : data_.classes[c];
      line(c > 0     ? ""
           : overlap ? "labels"
                     : "classes",
           data_.describe_class(label) +
               (label == data_.background_class() && data_.class_name(label).empty() ? " (background)" : ""));
    }
    if (data_.finds_objects()) {
      line("objects", "labels number them from 1. Class 1 is their interior, and class 2 their rim");
      line("", fmt::format("those of under {} are dropped",
                           count_of(config_.smallest_object.value_or(1), "voxel")));
    } else if (data_.target_transform != TargetTransform::none) {
      line("target", "transformed by " + name_of(data_.target_transform));
    }
    for (const ClassRegion& region : data_.regions)
      line("region", fmt::format("{}: {}", region.name, fmt::join(region.labels, ", ")));
    const CleanUp rule = config_.clean_up.value_or(CleanUp());
    const auto drops = [&](double share, const std::string& what) {
      if (share >= 1) line("clean-up", "keeps the largest component of " + what);
      if (share > 0 && share < 1)
        line("clean-up",
             fmt::format("drops the components of {} that have under {:g} of the largest one's voxels", what,
                         share));
    };
    drops(rule.foreground, "the foreground");
    for (const auto& [label, share] : rule.classes) drops(share, "class " + data_.describe_class(label));
    drops(rule.other_classes, rule.classes.empty() ? "each class" : "each other class");
  }

  void add_scores() {
    if (model_.scores.empty()) {
      text_ += model_.step
                   ? fmt::format("\nIt has the weights of step {}, which were not validated.\n", *model_.step)
                   : "\nIts file records no scores.\n";
      return;
    }
    text_ += fmt::format("\nOn its validation data, with the weights of step {}, it scored\n",
                         model_.step.value_or(0));
    std::vector<std::pair<std::string, std::vector<std::string>>> rows;
    for (const StoredScore& score : model_.scores) {
      const std::string title = score.group == "classes"    ? "class " + data_.describe_class(score.part)
                                : score.group == "channels" ? fmt::format("channel {}", score.part)
                                : score.group == "regions"  ? "region " + name_of_part(data_, score)
                                                            : score.group;
      if (rows.empty() || rows.back().first != title) rows.emplace_back().first = title;
      const bool is_count = score.value == std::trunc(score.value);
      rows.back().second.push_back(
          score.key + " " + (is_count ? fmt::format("{:.0f}", score.value) : format_score(score.value)));
    }
    size_t width = 0;
    for (const auto& [title, figures] : rows) width = std::max(width, title.size());
    for (const auto& [title, figures] : rows)
      text_ += fmt::format("  {:<{}}  {}\n", title, width, fmt::join(figures, ", "));
  }

  const Model& model_;
  Config config_;
  const DataConfig& data_;
  CodingTables coding_;
  std::vector<DescribedInput> inputs_;
  std::string text_;
};

}  // namespace

std::string card_text(const Model& model) { return CardWriter(model).text(); }

}  // namespace ag
