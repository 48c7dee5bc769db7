#include "data/labels.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace ag {
namespace {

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

void make_whole(std::vector<double>& values, bool rounds_all) {
  double last = 0;  // labels come in runs, which saves most of the work
  double whole = 0;
  for (double& value : values) {
    if (value != last) whole = rounds_all ? std::round(value) : without_rounding_error(value);
    last = std::exchange(value, whole);
  }
}

void mark_foreground(std::vector<double>& ids, const DataConfig& data, const std::string& place) {
  if (std::ranges::find(ids, -1) != ids.end()) require_meaning_of_minus_one(data, place);
  const auto background = static_cast<double>(data.background.value_or(0));
  for (double& id : ids) id = std::isnan(id) ? NAN : id == background ? 0 : 1;
}

}  // namespace

double without_rounding_error(double value) {
  // About a hundred steps of float32, but never enough to matter beside the next whole number.
  const double tolerance = std::clamp(1e-5 * std::abs(value), 1e-5, 1e-2);
  const double whole = std::round(value);
  return std::abs(value - whole) <= tolerance ? whole : value;
}

void require_one_hot_channels(int channels, const DataConfig& data, const std::string& place) {
  const int64_t needed = data.classes.empty() ? 2 : std::ranges::max(data.classes) + 1;
  if (channels >= needed) return;
  refuse(
      "{}: it has {}, but with data.target_transform = \"one_hot\" it needs one for each of {} classes; for "
      "a "
      "map of labels, set that to \"none\"",
      place, count_of(channels, "channel"), needed);
}

void decode_one_hot(std::span<const double> values, int channels, const std::string& place,
                    std::span<double> labels) {
  for (size_t v = 0; v < labels.size(); ++v) {
    double& label = labels[v] = kNoChannel;
    for (int c = 0; c < channels && !std::isnan(label); ++c) {
      const double value = values[v * channels + c];
      if (is_hot(value) && label != kNoChannel) {
        refuse(
            "{}: channels {} and {} are both set at one voxel, so it is not one-hot; for labels that "
            "overlap, "
            "set train.loss = \"bce\" in place of data.target_transform",
            place, static_cast<int>(label), c);
      }
      label = std::isnan(value) ? NAN : is_hot(value) ? c : label;
    }
  }
}

void separate_large_labels(std::span<double> labels, std::span<const int64_t> stored,
                           const DataConfig& data) {
  std::unordered_map<int64_t, double> stand_ins;
  for (size_t v = 0; v < labels.size(); ++v) {
    const int64_t id = stored[v];
    if (!may_be_rounded(labels[v]) || id == 0 || id == data.ignore_label || id == data.background) continue;
    if (data.numbers_objects()) {
      // Doubles from 2^65 on are 2^13 apart, and none is a 64-bit integer.
      const double next = 0x1p65 + 0x1p13 * static_cast<double>(stand_ins.size());
      labels[v] = stand_ins.try_emplace(id, next).first->second;
    } else if (id != int64_t{1} << 53U && id != -(int64_t{1} << 53U)) {
      labels[v] = std::nextafter(labels[v], 2 * labels[v]);  // which is past the limit for a class
    }
  }
}

void require_meaning_of_minus_one(const DataConfig& data, const std::string& place) {
  if (data.background) return;
  refuse(
      "{}: it holds -1, which is rarely an object's id. Set data.background = -1 if it is the background, "
      "data.ignore_label = -1 if it marks unlabelled voxels, or data.background = 0 if it is an object",
      place);
}

void transform_labels(std::vector<double>& values, const Extent& extent, const DataConfig& data,
                      const std::string& place) {
  make_whole(values, data.target_transform == TargetTransform::round);
  if (data.ignore_label) std::ranges::replace(values, static_cast<double>(*data.ignore_label), NAN);
  if (data.target_transform == TargetTransform::boundaries) values = boundaries_of(values, extent);
  if (data.target_transform == TargetTransform::foreground) mark_foreground(values, data, place);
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
          "{}: it holds {:.7g}, but labels are whole numbers; to take the nearest, set data.target_transform "
          "= \"round\", or to predict such values, set data.task = "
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
  if (data.finds_objects()) {
    // Cells that fill the volume leave no background, and the class is there all the same.
    data.classes = {0, 1, 2};
    data.class_names.insert({{0, "background"}, {1, "interior"}, {2, "rim"}});
  }
  if (data.classes.empty()) data.classes = found;
  if (data.classes == std::vector<int64_t>{1} && data.target_transform == TargetTransform::foreground) {
    refuse(
        "{}: no voxel has the id {}, so all would be foreground; set data.background to the background's id",
        place, data.background.value_or(0));
  }
  if (data.classes.size() < 2) {
    refuse("{}: classifying needs two labels or more, but the training files have {}", place,
           data.classes.empty() ? "no labelled voxel" : fmt::format("only {}", data.classes.front()));
  }
  if (!data.background) data.background = data.numbers_objects() ? 0 : std::ranges::min(data.classes);
  if (std::ranges::find(data.classes, *data.background_class()) == data.classes.end()) {
    refuse("data.background is {}, but the classes are {}", *data.background, fmt::join(data.classes, ", "));
  }
  const auto is_class = [&](int64_t label) { return std::ranges::count(data.classes, label) > 0; };
  // A list of names may well cover classes that these files lack.
  std::erase_if(data.class_names, [&](const auto& entry) { return !is_class(entry.first); });
  for (const auto& [name, labels] : data.regions) {
    if (const auto other = std::ranges::find_if_not(labels, is_class); other != labels.end()) {
      refuse("data.regions has the label {} in {}, but the classes are {}", *other, name,
             fmt::join(data.classes, ", "));
    }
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
