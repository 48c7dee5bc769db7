#include "train/training_grid.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "data/spacing.h"

namespace ag {
namespace {

// Weights know structures by their size in voxels, so fine-tuning on similar scans keeps that size. Scans
// that are far from it are another kind of data, or are in another unit.
bool suits(const Model& start, const Spacing& median) {
  constexpr double kFar = 2;
  return start.config->model.resamples() && start.spacing &&
         std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
           const double ratio = median[axis] / (*start.spacing)[axis];
           return ratio <= kFar && ratio >= 1 / kFar;
         });
}

}  // namespace

bool resolve_spacing(Model& model, ModelConfig& config, std::span<const Volume> train, const Model* start,
                     bool resumes) {
  model.spacing = median_spacing(train, &Volume::spacing);
  model.file_spacing = median_spacing(train, &Volume::stored_spacing);
  const bool is_settled = config.spacing || resumes || config.architecture == Architecture::gcn;
  const bool inherits = start && (model.spacing ? suits(*start, *model.spacing)
                                                : start->config->model.resamples() && !start->spacing);
  if (!is_settled)
    config.spacing = inherits ? start->config->model.spacing : model.spacing.value_or(kNativeSpacing);
  model.spacing_range = spacing_range_of(model, train);
  return is_settled || inherits;
}

int64_t voxels_on_file_grid(const Model& model, std::span<const Volume> volumes, int64_t voxels) {
  // Scoring a voxel of a file is about so many times quicker than predicting one.
  constexpr int64_t kScoringSpeed = 4;
  int64_t own = 0;
  int64_t cost = 0;
  for (const Volume& volume : volumes) {
    own += volume.voxels();
    cost += std::max(voxel_count(resampling_for(model, file_grid_of(volume)).to),
                     volume.voxels() / kScoringSpeed);
  }
  if (cost == own) return voxels;
  return std::llround(static_cast<double>(voxels) * static_cast<double>(own) / static_cast<double>(cost));
}

void remark_on_spacing(const Model& model, std::span<Volume* const> volumes,
                       std::vector<std::string>& remarks) {
  std::vector<FileGrid> grids;
  std::vector<std::string> unlike;
  for (const Volume* volume : volumes) {
    grids.push_back(file_grid_of(*volume));
    if (model.spacing && volume->spacing &&
        !spacing_objection(*volume->spacing, *model.spacing, true).empty())
      unlike.push_back(volume->name);
  }
  std::ranges::copy(remarks_on_resampling(model, grids, "volume"), std::back_inserter(remarks));
  if (model.config->model.resamples() || unlike.empty()) return;
  remarks.push_back(
      fmt::format("warning: these differ from the median spacing, {:.6g}, and are not resampled unless "
                  "model.spacing gives a "
                  "size: {}",
                  fmt::join(*model.spacing, " x "), list_some(unlike)));
}

}  // namespace ag
