#include "model/model_grid.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/tiles.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

// Training leaves an axis as it is if its spacing is within this factor of the model's. Resampling blurs thin
// structures and takes time, while the network learns such a difference as variety in size.
constexpr double kHarmlessSpacingRatio = 1.25;

// It learns only the variety that it is shown. So any other volume is left as it is only within this factor
// of the spacings that it was trained at.
constexpr double kNegligibleSpacingRatio = 1.05;

// Past these, a wrong unit is far likelier than such a scan. The second is for all axes together.
constexpr double kMostSpacingRatio = 64;
constexpr double kMostVoxelGrowth = 512;

// Past this factor from the training volumes' spacing, the unit may be wrong, or the scan too coarse.
constexpr double kDoubtfulSpacingRatio = 4;

double factor_between(double a, double b) { return std::max(a / b, b / a); }

// In the unit of model.spacing. If training knew no spacing, that unit is a voxel, and a file's micrometres
// say nothing about it.
Spacing spacing_for(const Model& model, const FileGrid& grid) {
  if (model.config->data.spacing) return *model.config->data.spacing;
  return model.spacing ? grid.stored_spacing.value_or(*model.spacing) : kUnitCubes;
}

bool is_familiar(const Model& model, int axis, double size) {
  const double usual = (*model.config->model.spacing)[axis];
  const double nearest = model.spacing_range.empty() ? usual
                                                     : std::min(std::max(size, model.spacing_range[2 * axis]),
                                                                model.spacing_range[2 * axis + 1]);
  return factor_between(size, usual) <= kNegligibleSpacingRatio ||
         (factor_between(size, usual) <= kHarmlessSpacingRatio &&
          factor_between(size, nearest) <= kNegligibleSpacingRatio);
}

std::string describe_spacing(const Model& model, const Spacing& spacing) {
  const bool is_from_files = model.spacing && !model.config->data.spacing;
  return fmt::format("{:.6g}{}", fmt::join(spacing, " x "), is_from_files ? " um" : "");
}

void move_places(Survey& survey, const Resampling& resampling) {
  const auto move = [&](int64_t voxel) {
    const auto [z, y, x] = resampling.voxel_at(Partition{resampling.from, {1, 1, 1}}.at(voxel).origin);
    return math::flat_index(resampling.to, z, y, x);
  };
  survey.counted_voxels.renumber(move);
  for (auto& [label, sample] : survey.labelled_voxels) sample.renumber(move);
  // A voxel of a finer grid exists if the old one that holds its centre does, and one of a coarser grid if it
  // holds the centre of any that does. So they all overlap the old box.
  Box& box = survey.existing;
  const bool is_empty = voxel_count(box.extent) == 0;
  for (int axis = 0; axis < 3 && !is_empty; ++axis) {
    const int64_t from = resampling.from[axis];
    const int64_t end = ceil_div(int64_t{box.origin[axis] + box.extent[axis]} * resampling.to[axis], from);
    box.origin[axis] = static_cast<int>(int64_t{box.origin[axis]} * resampling.to[axis] / from);
    box.extent[axis] = static_cast<int>(end) - box.origin[axis];
  }
}

}  // namespace

FileGrid file_grid_of(const Volume& volume) {
  return {volume.name, volume.file_extent(), volume.stored_spacing, volume.cut};
}

std::vector<double> spacing_range_of(const Model& model, std::span<const Volume> train) {
  std::vector<double> range;
  for (int axis = 0; axis < 3 && model.config->model.resamples(); ++axis) {
    const double usual = (*model.config->model.spacing)[axis];
    std::vector<double> sizes;
    for (const Volume& volume : train) {
      const double size = spacing_for(model, file_grid_of(volume))[axis];
      sizes.push_back(factor_between(size, usual) <= kHarmlessSpacingRatio ? size : usual);
    }
    range.insert(range.end(), {std::ranges::min(sizes), std::ranges::max(sizes)});
  }
  return range;
}

Resampling resampling_for(const Model& model, const FileGrid& grid) {
  const ModelConfig& config = model.config->model;
  Resampling resampling{grid.extent, grid.extent};
  if (!config.resamples()) return resampling;
  const Spacing own = spacing_for(model, grid);
  double growth = 1;
  bool is_plausible = true;
  for (int axis = 0; axis < 3; ++axis) {
    resampling.periodic[axis] = config.periodic()[axis] && !grid.cut[axis];
    const double factor = factor_between(own[axis], (*config.spacing)[axis]);
    // An axis of length 1 is no direction in space: the volume is a picture.
    if (grid.extent[axis] == 1 || is_familiar(model, axis, own[axis])) continue;
    const double ratio = own[axis] / (*config.spacing)[axis];
    growth *= ratio;
    is_plausible &= factor <= kMostSpacingRatio;
    resampling.to[axis] =
        static_cast<int>(std::clamp(std::round(grid.extent[axis] * ratio), 1.0, kLongestAxis + 1.0));
  }
  if (!is_plausible || growth > kMostVoxelGrowth) {
    refuse(
        "{}: its spacing is {}, and model.spacing is {}. That is too far to resample, so one of them seems "
        "to be "
        "in another unit; correct the file, or give its spacing as data.spacing, in the unit of "
        "model.spacing",
        grid.name, describe_spacing(model, own), describe_spacing(model, *config.spacing));
  }
  if (!is_within_limits(resampling.to))
    refuse("{}: at model.spacing it would be {}, which is past the limits", grid.name,
           describe(resampling.to));
  return resampling;
}

Volume on_model_grid(const Model& model, Volume volume) {
  const FileGrid grid = file_grid_of(volume);
  const Resampling resampling = resampling_for(model, grid);
  if (volume.resampling) throw std::logic_error("a volume is resampled twice");
  if (!resampling.changes()) return volume;
  volume.spacing = spacing_for(model, grid);
  for (int axis = 0; axis < 3; ++axis) {
    if (resampling.to[axis] != resampling.from[axis])
      (*volume.spacing)[axis] = (*model.config->model.spacing)[axis];
  }
  volume.extent = resampling.to;
  volume.resampling = resampling;
  move_places(volume.survey, resampling);
  return volume;
}

std::vector<Volume> all_on_model_grid(const Model& model, std::span<const Volume> volumes) {
  std::vector<Volume> seen;
  seen.reserve(volumes.size());
  for (const Volume& volume : volumes) seen.push_back(on_model_grid(model, volume));
  return seen;
}

std::vector<std::string> remarks_on_resampling(const Model& model, std::span<const FileGrid> grids,
                                               std::string_view noun) {
  if (!model.config->model.resamples()) return {};
  std::vector<std::string> resampled;
  std::vector<std::string> unknown;
  std::vector<std::string> doubtful;
  for (const FileGrid& grid : grids) {
    const Resampling resampling = resampling_for(model, grid);
    if (resampling.changes())
      resampled.push_back(
          fmt::format("{} from {} to {}", grid.name, describe(grid.extent), describe(resampling.to)));
    if (!model.spacing) continue;
    if (!grid.stored_spacing && !model.config->data.spacing) unknown.push_back(grid.name);
    const Spacing own = spacing_for(model, grid);
    if (std::ranges::any_of(std::array{0, 1, 2}, [&](int axis) {
          return grid.extent[axis] > 1 &&
                 factor_between(own[axis], (*model.spacing)[axis]) > kDoubtfulSpacingRatio;
        })) {
      doubtful.push_back(fmt::format("{} ({})", grid.name, describe_spacing(model, own)));
    }
  }
  std::vector<std::string> remarks;
  if (!resampled.empty()) {
    remarks.push_back(fmt::format("resampling {} of {} to the model's spacing, {}: {}{}", resampled.size(),
                                  count_of(grids.size(), noun),
                                  describe_spacing(model, *model.config->model.spacing),
                                  resampled.size() > 1 ? "the first is " : "", resampled.front()));
  }
  if (!unknown.empty()) {
    remarks.push_back(
        fmt::format("warning: these have no spacing, and are taken to have that of training, {}: {}",
                    describe_spacing(model, *model.spacing), list_some(unknown)));
  }
  if (!doubtful.empty()) {
    remarks.push_back(
        fmt::format("warning: these are far from the spacing of training, {}, so check their unit: {}",
                    describe_spacing(model, *model.spacing), list_some(doubtful)));
  }
  return remarks;
}

}  // namespace ag
