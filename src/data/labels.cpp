#include "data/labels.h"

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

}  // namespace

void set_labels(Volume& volume, std::span<const double> values, std::optional<int64_t> ignore_label) {
  std::unordered_map<double, float> indices;
  if (ignore_label) indices[static_cast<double>(*ignore_label)] = NAN;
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
          "{}: it holds more than {} different labels, which is the limit; to predict a quantity, set "
          "data.task = \"regress\"",
          volume.target_place, kMostClasses);
    }
    volume.labels.push_back(static_cast<int64_t>(value));
    return indices[value] = static_cast<float>(volume.labels.size() - 1);
  };

  volume.target = Channels(volume.voxels(), 1);
  double last_value = NAN;  // labels come in runs, which saves most look-ups
  float last_index = NAN;
  for (int64_t v = 0; v < volume.voxels(); ++v) {
    const bool counted = volume.exists(v) && !std::isnan(values[v]);
    if (counted && values[v] != last_value) last_index = index_of(last_value = values[v]);
    volume.target.values[v] = counted ? last_index : NAN;
  }
}

void resolve_classes(DataConfig& data, std::span<const Volume> volumes) {
  if (data.ignore_label) std::erase(data.classes, *data.ignore_label);
  if (data.classes.empty()) {
    std::set<int64_t> found;
    for (const Volume& volume : volumes) found.insert(volume.labels.begin(), volume.labels.end());
    if (found.size() > kMostUnlistedClasses) {
      refuse(
          "{}: the training labels have {} different values, from {} to {}. If they are all classes, list "
          "them in "
          "data.classes; if they number objects, turn them into classes first",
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
