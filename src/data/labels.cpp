#include "data/labels.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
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

Channels flag_labels(std::span<const double> values, const Volume& volume) {
  Channels flags(volume.voxels(), static_cast<int>(std::ssize(values) / volume.voxels()));
  std::vector<double> present(flags.count);
  for (int64_t v = 0; v < volume.voxels(); ++v) {
    for (int c = 0; c < flags.count; ++c) {
      const double value = values[v * flags.count + c];
      flags.at(v)[c] = std::isnan(value) ? NAN : value == 0 ? 0.0F : 1.0F;
      if (flags.at(v)[c] != 1) continue;
      if (present[c] != 0 && present[c] != value) {
        refuse(
            "{}: channel {} holds both {:.7g} and {:.7g}, but with train.loss = \"bce\" a channel is 0 or "
            "one other value; "
            "for a map of classes, use \"cross_entropy\"",
            volume.target_place, c, present[c], value);
      }
      present[c] = value;
    }
  }
  return flags;
}

std::vector<double> class_counts(std::span<const Volume> volumes, Head head) {
  std::vector<double> counts(head == Head::softmax ? volumes.front().labels.size()
                                                   : volumes.front().target.count);
  for (const Volume& volume : volumes) {
    for (int64_t v = 0; v < volume.voxels(); ++v) {
      for (int c = 0; c < volume.target.count; ++c) {
        const float value = volume.target.at(v)[c];
        if (!std::isnan(value)) {
          counts[head == Head::softmax ? static_cast<int>(value) : c] += head == Head::softmax ? 1 : value;
        }
      }
    }
  }
  return counts;
}

Channels index_labels(std::span<const double> values, Volume& volume) {
  std::unordered_map<double, float> indices;
  for (const int64_t label : volume.labels) indices.emplace(label, indices.size());
  const auto index_of = [&](double value) {
    if (const auto known = indices.find(value); known != indices.end()) return known->second;
    if (value != std::trunc(value) || std::abs(value) > 0x1p53) {
      refuse(
          "{}: it holds {:.7g}, but labels are whole numbers; to predict such values, set data.task = "
          "\"regress\"",
          volume.target_place, value);
    }
    if (volume.labels.size() == kMostClasses) {
      refuse(
          "{}: it holds more than {} different labels, which is the limit. If they number objects, set "
          "data.target_transform; if they are a quantity, set "
          "data.task = \"regress\"",
          volume.target_place, kMostClasses);
    }
    volume.labels.push_back(static_cast<int64_t>(value));
    return indices[value] = static_cast<float>(volume.labels.size() - 1);
  };

  Channels target(volume.voxels(), 1);
  double last_value = NAN;  // labels come in runs, which saves most look-ups
  float last_index = NAN;
  for (int64_t v = 0; v < volume.voxels(); ++v) {
    const bool counted = !std::isnan(values[v]);
    if (counted && values[v] != last_value) last_index = index_of(last_value = values[v]);
    target.values[v] = counted ? last_index : NAN;
  }
  return target;
}

void resolve_classes(DataConfig& data, std::span<const Volume> volumes) {
  if (data.ignored_class()) std::erase(data.classes, *data.ignored_class());
  if (data.classes.empty()) {
    std::set<int64_t> found;
    for (const Volume& volume : volumes) found.insert(volume.labels.begin(), volume.labels.end());
    if (found.size() > kMostUnlistedClasses) {
      refuse(
          "{}: the training labels have {} different values, from {} to {}. If they are all classes, list "
          "them in "
          "data.classes; if they number objects, set data.target_transform to \"foreground\" or "
          "\"boundaries\"",
          volumes.front().target_place, found.size(), *found.begin(), *found.rbegin());
    }
    data.classes.assign(found.begin(), found.end());
  }
  if (data.classes.size() < 2) {
    refuse("{}: classifying needs two labels or more, but the training files have {}",
           volumes.front().target_place,
           data.classes.empty() ? "no labelled voxel" : fmt::format("only {}", data.classes.front()));
  }
  if (!data.background) data.background = std::ranges::min(data.classes);
  if (std::ranges::find(data.classes, *data.background) == data.classes.end()) {
    refuse("data.background is {}, but the classes are {}", *data.background, fmt::join(data.classes, ", "));
  }
}

void use_classes(Volume& volume, const std::vector<int64_t>& classes) {
  std::vector<float> renumbered;
  for (const int64_t label : volume.labels) {
    const auto found = std::ranges::find(classes, label);
    if (found == classes.end()) {
      refuse(
          "{}: it has the label {}, but the model's classes are {}. Leave it out with data.ignore_label, or "
          "train with "
          "it in data.classes",
          volume.target_place, label, fmt::join(classes, ", "));
    }
    renumbered.push_back(static_cast<float>(found - classes.begin()));
  }
  for (float& index : volume.target.values) {
    if (!std::isnan(index)) index = renumbered[static_cast<size_t>(index)];
  }
  volume.labels = classes;
}

}  // namespace ag
