#include "model/object_rule.h"

#include "data/object_labels.h"

namespace ag {

// The rim and the sizes were settled in voxels of the training data. A model that resamples finds the same
// sizes in space, whatever the volume's voxels.
ObjectRule object_rule_for(const Model& model, const Volume& volume, const Extent& extent) {
  constexpr int kMostSteps = 64;
  const Config& config = model.config;
  const int rim = config.data.rim.value();
  const std::optional<Spacing> spacing = config.data.spacing ? config.data.spacing : volume.stored_spacing;
  const bool is_scaled = config.model.resamples() && model.spacing && spacing;
  const Spacing proportions = voxel_proportions(model.spacing, extent);
  // Steps are along the axes, so a diagonal takes more of them. And a sure interior is smaller than a true
  // one.
  const int reach = 2 * rim + 3;
  ObjectRule rule;
  double scale = 1;  // the grid's voxels to one of the training data
  for (int axis = 0; axis < 3; ++axis) {
    if (extent[axis] == 1) continue;
    const double finer = (is_scaled ? (*model.spacing)[axis] / (*spacing)[axis] : 1) * extent[axis] /
                         volume.file_extent()[axis];
    const double steps = finer * std::max(reach / proportions[axis], 2.0);
    rule.steps[axis] = static_cast<int>(std::clamp<double>(std::round(steps), 1, kMostSteps));
    scale *= finer;
  }
  const auto scaled = [&](int64_t voxels) { return std::llround(scale * static_cast<double>(voxels)); };
  rule.least_seed = scaled(int64_t{rim} * rim);
  rule.least_object = scaled(config.smallest_object.value_or(1));
  rule.least_apart = std::max<int64_t>(rule.least_object, scaled(int64_t{reach} * reach));
  return rule;
}

}  // namespace ag
