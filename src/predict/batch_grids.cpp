#include "predict/batch_grids.h"

#include "data/tiles.h"
#include "model/model_grid.h"

namespace ag {

void find_model_grids(std::span<const Model> models, std::span<BatchFile> files, const Log& log) {
  std::vector<FileGrid> grids;
  std::vector<std::string> problems;
  for (BatchFile& file : files) {
    if (!file.is_pending()) continue;
    const FileGrid grid{file.path.string(), file.shape.extent, file.spacing};
    file.error = input_error_of([&] {
      for (const Model& model : models) file.shape.model_extents.push_back(resampling_for(model, grid).to);
    });
    if (file.error.empty()) {
      grids.push_back(grid);
    } else {
      problems.push_back(file.error);
    }
  }
  if (grids.empty()) refuse_problems(problems);
  for (const std::string& problem : problems) log.note("error: " + problem);
  std::vector<std::string> said;
  for (const Model& model : models) {
    for (const std::string& remark : remarks_on_resampling(model, grids, "file")) {
      if (std::ranges::count(said, remark) == 0) log.note(said.emplace_back(remark));
    }
  }
}

bool is_resampled(const FileShape& shape) {
  return std::ranges::count(shape.model_extents, shape.extent) < std::ssize(shape.model_extents);
}

FileShape seen_by_model(const FileShape& shape, size_t model) {
  const Resampling to_model{shape.extent, shape.model_extents[model]};
  if (!to_model.changes()) return shape;
  FileShape seen{.extent = to_model.to,
                 .fineness = ceil_div(voxel_count(to_model.from), voxel_count(to_model.to))};
  for (const auto& [grain, voxel_bytes] : shape.stores) {
    const Extent seen_grain = to_model.size_of(grain);
    seen.stores.emplace_back(seen_grain,
                             ceil_div<size_t>(voxel_bytes * voxel_count(grain), voxel_count(seen_grain)));
  }
  return seen;
}

Extent file_tile_for(const Resampling& to_model, const Extent& tile, double most_voxels) {
  constexpr double kFewVoxels = 1 << 12;
  const Extent whole = to_model.inverse().size_of(tile);
  Extent size = patch_within(
      {&whole, 1}, static_cast<int64_t>(std::clamp<double>(most_voxels, kFewVoxels, kMostGridVoxels)));
  // The output's chunks divide the tile, so a long side must not be a prime.
  constexpr int kStep = 8;
  for (int& length : size) length = length > 4 * kStep ? round_up(length, kStep) : length;
  return clipped(size, to_model.from);
}

}  // namespace ag
