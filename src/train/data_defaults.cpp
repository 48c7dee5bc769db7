#include "train/data_defaults.h"

#include <fmt/ranges.h>

#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/labels.h"
#include "inputs/many_classes.h"
#include "train/fine_tuning.h"
#include "train/training_survey.h"

namespace ag {

void resolve_labels(Model& model, DataConfig& data, std::span<const Volume> train,
                    std::span<const Volume> validation, const Model* start) {
  std::map<int64_t, double> counts = label_counts(train);
  if (data.validation_fraction > 0) counts.merge(label_counts(validation));
  std::vector<int64_t> found;
  found.reserve(counts.size());
  for (const auto& [label, count] : counts) found.push_back(label);
  if (start) take_classes(data, *start, found);
  // Too many labels are blamed on the volume that has the most.
  const auto labels_in = [](const Volume* volume) { return volume->survey.label_counts.size(); };
  std::vector<const Volume*> sources;
  sources.reserve(train.size() + validation.size());
  for (const Volume& volume : train) sources.push_back(&volume);
  if (data.validation_fraction > 0) {
    for (const Volume& volume : validation) sources.push_back(&volume);
  }
  const std::string& place = std::ranges::max(sources, {}, labels_in)->target_place;
  if (data.classes.empty() && found.size() > kMostUnlistedClasses) {
    const std::vector<double> labels(found.begin(), found.end());
    const auto background = static_cast<double>(data.background.value_or(found.front()));
    const std::string doubt = examine_many_labels(sources, data, labels, background, model.inputs).doubt;
    if (!doubt.empty()) {
      refuse(
          "{}: the training labels have {} different values, from {} to {}, and {}. If they are all classes, "
          "list them in data.classes; if they number objects, set data.target_transform to \"instances\", "
          "\"foreground\" or \"boundaries\"",
          place, found.size(), found.front(), found.back(), doubt);
    }
  }
  resolve_classes(data, found, place);
  model.outputs = static_cast<int>(data.classes.size());
}

void resolve_class_weights(const Model& model, ClassWeights& weights, std::span<const Volume> train,
                           std::vector<std::string>& remarks) {
  const Head head = model.config->head();
  std::map<int64_t, double> found = label_counts(train);
  const auto label_of = [&](size_t c) {
    return head == Head::softmax ? model.config->data.classes[c] : static_cast<int64_t>(c);
  };
  std::vector<double> counts(model.outputs);
  for (size_t c = 0; c < counts.size(); ++c) counts[c] = found[label_of(c)];
  double counted = 0;
  for (const Volume& volume : train) counted += static_cast<double>(volume.survey.counted);
  std::vector<std::string> shares;
  for (size_t c = 0; c < counts.size(); ++c) {
    shares.push_back(fmt::format("{} ({:.3g}%)", model.config->data.describe_class(label_of(c)),
                                 100 * counts[c] / counted));
  }
  remarks.push_back(
      fmt::format("{}: {}", head == Head::softmax ? "classes" : "labels", fmt::join(shares, ", ")));

  if (const size_t given = model.config->train.dice_prior.size(); given > 0 && given != counts.size()) {
    refuse("train.dice_prior has {}, but the classes are {}", count_of(given, "number"),
           fmt::join(model.config->data.classes, ", "));
  }
  if (!weights.values.empty() && weights.values.size() != counts.size()) {
    refuse("train.class_weights has {}, but the classes are {}", count_of(weights.values.size(), "weight"),
           fmt::join(model.config->data.classes, ", "));
  }
  if (!std::exchange(weights.balanced, false)) return;
  for (const double count : counts) {
    weights.values.push_back(count > 0 ? counted / count / static_cast<double>(counts.size()) : 0);
  }
}

}  // namespace ag
