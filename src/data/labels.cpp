#include "data/labels.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/error.h"
#include "base/limits.h"

namespace ag {
namespace {

// More labels than this are usually instance ids or intensities, so they have to be asked for.
constexpr size_t kMostUnlistedClasses = 20;

// A voxel is on a boundary if a face of it touches another label.
std::vector<double> boundaries_of(const std::vector<double>& values, const Extent& extent) {
  std::vector<double> boundaries(values.size());
  std::ranges::transform(values, boundaries.begin(),
                         [](double value) { return std::isnan(value) ? NAN : 0; });
  size_t stride = values.size() / voxel_count(extent);
  for (int axis = 2; axis >= 0; stride *= extent[axis--]) {
    for (size_t block = 0; block < values.size(); block += stride * extent[axis]) {
      for (size_t i = block; i < block + stride * (extent[axis] - 1); ++i) {
        if (std::islessgreater(values[i], values[i + stride])) boundaries[i] = boundaries[i + stride] = 1;
      }
    }
  }
  return boundaries;
}

}  // namespace

void transform_labels(std::vector<double>& values, const Extent& extent, const DataConfig& data) {
  if (data.ignore_label) std::ranges::replace(values, static_cast<double>(*data.ignore_label), NAN);
  if (data.target_transform == TargetTransform::boundaries) values = boundaries_of(values, extent);
  if (data.target_transform == TargetTransform::foreground) {
    std::ranges::replace_if(
        values, [](double id) { return std::islessgreater(id, 0); }, 1);
  }
}

void note_flag_value(std::vector<double>& known, size_t channel, double value, const std::string& place) {
  if (value == 0) return;
  if (known[channel] != 0 && known[channel] != value) {
    refuse(
        "{}: channel {} holds both {:.7g} and {:.7g}, but with train.loss = \"bce\" a channel is 0 or one "
        "other value; for a map of classes, use \"cross_entropy\"",
        place, channel, known[channel], value);
  }
  known[channel] = value;
}

void flag_labels(std::span<const double> values, const std::string& place, Block& block) {
  Channels& flags = block.target;
  block.flag_values.assign(flags.count, 0);
  for (int64_t v = 0; v < block.voxels(); ++v) {
    for (int c = 0; c < flags.count; ++c) {
      const double value = values[v * flags.count + c];
      flags.at(v)[c] = std::isnan(value) ? NAN : value == 0 ? 0.0F : 1.0F;
      if (flags.at(v)[c] == 1) note_flag_value(block.flag_values, c, value, place);
    }
  }
}

void require_few_labels(size_t count, const std::string& place) {
  if (count <= kMostClasses) return;
  refuse(
      "{}: it holds more than {} different labels, which is the limit. If they number objects, set "
      "data.target_transform; if they are a quantity, set data.task = \"regress\"",
      place, kMostClasses);
}

void index_labels(std::span<const double> values, const std::string& place, Block& block) {
  std::unordered_map<double, float> indices;
  block.labels.clear();
  const auto index_of = [&](double value) {
    if (const auto known = indices.find(value); known != indices.end()) return known->second;
    if (std::abs(value) > 0x1p53) {
      refuse(
          "{}: it holds {:.7g}, and the limit for a label is 2^53; if that marks unlabelled voxels, give it "
          "as the dataset's _FillValue attribute",
          place, value);
    }
    if (value != std::trunc(value)) {
      refuse(
          "{}: it holds {:.7g}, but labels are whole numbers; to predict such values, set data.task = "
          "\"regress\"",
          place, value);
    }
    block.labels.push_back(static_cast<int64_t>(value));
    require_few_labels(block.labels.size(), place);
    return indices[value] = static_cast<float>(block.labels.size() - 1);
  };

  double last_value = NAN;  // labels come in runs, which saves most look-ups
  float last_index = NAN;
  for (size_t v = 0; v < values.size(); ++v) {
    const bool counted = !std::isnan(values[v]);
    if (counted && values[v] != last_value) last_index = index_of(last_value = values[v]);
    block.target.values[v] = counted ? last_index : NAN;
  }
}

void resolve_classes(DataConfig& data, const std::vector<int64_t>& found, const std::string& place) {
  if (data.ignored_class()) std::erase(data.classes, *data.ignored_class());
  if (data.classes.empty()) {
    if (found.size() > kMostUnlistedClasses) {
      refuse(
          "{}: the training labels have {} different values, from {} to {}. If they are all classes, list "
          "them in data.classes; if they number objects, set data.target_transform to \"foreground\" or "
          "\"boundaries\"",
          place, found.size(), found.front(), found.back());
    }
    data.classes = found;
  }
  if (data.classes.size() < 2) {
    refuse("{}: classifying needs two labels or more, but the training files have {}", place,
           data.classes.empty() ? "no labelled voxel" : fmt::format("only {}", data.classes.front()));
  }
  if (!data.background) data.background = std::ranges::min(data.classes);
  if (std::ranges::find(data.classes, *data.background) == data.classes.end()) {
    refuse("data.background is {}, but the classes are {}", *data.background, fmt::join(data.classes, ", "));
  }
}

int class_index(int64_t label, const std::vector<int64_t>& classes, const std::string& place) {
  const auto found = std::ranges::find(classes, label);
  if (found == classes.end()) {
    refuse(
        "{}: it has the label {}, but the model's classes are {}. Leave it out with data.ignore_label, or "
        "train with it in data.classes",
        place, label, fmt::join(classes, ", "));
  }
  return static_cast<int>(found - classes.begin());
}

void use_classes(Block& block, const std::vector<int64_t>& classes, const std::string& place) {
  std::vector<float> renumbered;
  for (const int64_t label : block.labels) {
    renumbered.push_back(static_cast<float>(class_index(label, classes, place)));
  }
  for (float& index : block.target.values) {
    if (!std::isnan(index)) index = renumbered[static_cast<int>(index)];
  }
  block.labels = classes;
}

}  // namespace ag
