#include "train/validation_set.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "data/hold_out.h"
#include "metrics/metrics.h"
#include "report/slices.h"
#include "train/thinning.h"
#include "train/training_survey.h"

namespace ag {

int64_t validation_voxel_limit(const Config& config, const Extent& patch) {
  // One validation may take a twentieth of the run's time, and covers voxels three times as fast as a step
  // does. Even a short run is allowed a second or two.
  constexpr double kNominalVoxelsPerSecond = 4e6;
  const double run_voxels = config.train.steps
                                ? static_cast<double>(*config.train.steps) * config.train.batch_size() *
                                      static_cast<double>(voxel_count(patch))
                                : *config.train.max_seconds * kNominalVoxelsPerSecond;
  return static_cast<int64_t>(std::clamp(run_voxels * 3 / 20, 0x1p24, 0x1p60));
}

void check_validation(std::span<const Volume> train, std::span<const Volume> validation,
                      const DataConfig& data, std::vector<std::string>& remarks) {
  require_target(validation, "validate on", data);
  if (validation.empty()) {
    remarks.emplace_back(
        "validation: none, so every score is on training data; set data.validation or "
        "data.validation_fraction");
  }
  if (const std::vector<std::string> shared = find_overlap(train, validation); !shared.empty()) {
    remarks.push_back("warning: validation scores will flatter, since these are also trained on: " +
                      list_some(shared));
  }
}

std::vector<Volume> thin_validation(std::vector<Volume>& validation, int64_t most_voxels, const Model& model,
                                    const Ranks& ranks, std::vector<std::string>& remarks) {
  int64_t all_voxels = 0;
  for (const Volume& volume : validation) all_voxels += voxel_count(computed_box(model, volume).extent);
  if (all_voxels <= most_voxels) return {};
  std::vector<Volume> whole = std::exchange(validation, {});
  int64_t voxels = 0;
  for (const auto& [index, box] : choose_validation_parts(whole, most_voxels, model)) {
    Volume& part = validation.emplace_back(whole[index]);
    if (box.extent != computed_box(model, part).extent) {
      part = part.cropped(box);
      SurveyPlan plan = with_focus({model.config->head(), true});
      plan.ranks = ranks;
      part.survey = survey_of(part, plan);
    }
    voxels += voxel_count(box.extent);
  }
  remarks.push_back(fmt::format(
      "validation: only {:.2g}% of its voxels, from {} of its {}, to keep its share of the time small",
      100 * static_cast<double>(voxels) / static_cast<double>(all_voxels), validation.size(),
      count_of(whole.size(), "volume")));
  return whole;
}

double find_unvalidated_share(std::span<const Volume> train, std::span<const Volume> validation,
                              const Config& config, std::vector<std::string>& remarks) {
  const std::map<int64_t, double> validated = label_counts(validation);
  std::vector<std::string> lacking;
  int trained = 0;
  for (const auto& [label, voxels] : label_counts(train)) {
    if (!is_foreground(label, config)) continue;
    ++trained;
    if (!validated.contains(label)) lacking.push_back(config.data.describe_class(label));
  }
  if (validation.empty() || lacking.empty()) return 0;
  const double share = static_cast<double>(lacking.size()) / trained;
  remarks.push_back(fmt::format("warning: validation has no voxel of {} {}, so {}",
                                config.head() == Head::softmax ? "class" : "label", list_some(lacking),
                                share >= 0.5 ? "the last model is kept, and train.patience has no effect"
                                             : "a later model is kept unless it is clearly worse"));
  return share;
}

}  // namespace ag
