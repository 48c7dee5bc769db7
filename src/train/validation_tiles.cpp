#include "train/validation_tiles.h"

#include "base/parallel.h"

namespace ag {

ValidationTiles::ValidationTiles(const Model& model, std::span<const Volume> parts,
                                 std::span<const Volume> wholes, int64_t patch_voxels)
    : network_(model.network()), finds_objects_(model.config->data.finds_objects()) {
  std::map<Extent, int> extents;
  for (const std::span<const Volume> volumes : {parts, wholes}) {
    for (const Volume& volume : volumes) ++extents[box_of(volume).extent];
  }
  // A tile of under four times the reach on a side would be mostly halo.
  const double roomy = std::clamp(std::pow(4.0 * std::ranges::max(network_.reach()), 3), 0x1p20, 0x1p22);
  // Several arrays have a value for each output at each voxel, so with many classes they decide the memory.
  constexpr int64_t kMostOutputValues = 1 << 25;
  const int64_t voxels = std::min(static_cast<int64_t>(roomy), kMostOutputValues / pitch_of(model.outputs));
  const bool decodes = model.coding().changes_predictions();
  choose(extents, std::max(2 * patch_voxels, voxels), model.config->train.precision);

  for (const std::span<const Volume> volumes : {parts, wholes}) {
    for (const Volume& volume : volumes) {
      const Extent extent = box_of(volume).extent;
      const auto& [last, first] = sizes_.at(extent);
      const Tiling tiling = tiling_of(network_, volume);
      needs_outputs_ |= is_scored_on_host(volume) || decodes;
      const Partition tiles = volume.resampling ? file_tiles_of(volume) : Partition{extent, last};
      if (first) {
        raise_to_fit(capacity_, *cut_, tiling.periodic, *first, tiles, 0, {}, extent);
      } else {
        raise_to(capacity_.whole, tile_capacity(network_, tiling, tiles, 0, {}, extent));
      }
    }
  }
  if (needs_outputs_) resampling_bytes_ = file_grid_scoring_bytes(model, capacity_.largest_window());
}

// Takes how many volumes have each extent. One cut serves all those that gain by it.
void ValidationTiles::choose(const std::map<Extent, int>& volumes, int64_t most_voxels, Element element) {
  constexpr double kMostCoarseBytes = 1 << 28;
  TileChooser::Terms terms{.workers = {1, 1, 1},
                           .cores = 1,
                           .ranks = 1,
                           .speed = 1,
                           .views = 1,
                           .volumes = 1,
                           .host_bytes = 0,
                           .host_memory = kMostCoarseBytes,
                           .most_voxels = INT64_MAX,
                           .trimmed = false};
  const TileChooser plain(network_, terms);
  terms.most_voxels = most_voxels;
  double best_saving = -1;
  for (int level = 0; level < std::ssize(network_.graph().cells); ++level) {
    std::optional<CutNetwork> cut = cut_at(network_, level);
    std::map<Extent, Sizes> sizes;
    double saving = 0;
    for (const auto& [extent, count] : volumes) {
      Sizes& chosen = sizes[extent] = {patch_within({&extent, 1}, most_voxels)};
      if (!cut || chosen.last == extent) continue;
      const CutChoice choice = choose_cut_tiles(*cut, element, terms, {extent});
      const double saved = plain.assess({extent}, chosen.last).nanoseconds - choice.last.nanoseconds;
      if (saved <= 0) continue;
      saving += saved * count;
      chosen = {choice.last.size, choice.first};
    }
    if (saving <= best_saving) continue;
    best_saving = saving;
    cut_ = std::move(cut);
    sizes_ = std::move(sizes);
  }
}

// No voxel exists outside the survey's box, which to a model is the same as an open boundary. So cutting
// there changes no score, as long as the cells stay as they are.
Box ValidationTiles::box_of(const Volume& volume) const {
  const Tiling tiling = tiling_of(network_, volume);
  const Box& existing = volume.survey.existing;
  Box box{.extent = volume.extent};
  if (is_scored_on_host(volume)) return box;  // all of it, since its tiles divide the file's grid
  for (int axis = 0; axis < 3 && voxel_count(existing.extent) > 0; ++axis) {
    if (tiling.periodic[axis]) continue;
    const int cell = tiling.cell[axis];
    const int end = round_up(existing.origin[axis] + existing.extent[axis], cell);
    box.origin[axis] = existing.origin[axis] / cell * cell;
    box.extent[axis] = std::min(end, volume.extent[axis]) - box.origin[axis];
  }
  return box;
}

std::vector<Tile> ValidationTiles::tiles_of(const Volume& volume) const {
  const Extent extent = box_of(volume).extent;
  const auto& [last, first] = sizes_.at(extent);
  const Partition boxes{extent, last};
  const Tiling tiling = tiling_of(first ? cut_->up : network_, volume);
  std::vector<Tile> tiles;
  for (int64_t i = 0; i < boxes.count(); ++i) tiles.push_back(tiling.around(boxes.at(i), extent));
  return tiles;
}

Partition ValidationTiles::file_tiles_of(const Volume& volume) const {
  return {volume.file_extent(),
          Resampling{volume.extent, volume.file_extent()}.size_of(sizes_.at(volume.extent).last)};
}

Tile ValidationTiles::tile_around(const Volume& volume, const Box& box) const {
  return tiling_of(sizes_.at(volume.extent).first ? cut_->up : network_, volume).around(box, volume.extent);
}

double ValidationTiles::cost_of(const Volume& volume) const {
  // The way down is half of a V-cycle.
  const Extent extent = box_of(volume).extent;
  double voxels = sizes_.at(extent).first ? 0.5 * static_cast<double>(voxel_count(extent)) : 0;
  for (const Tile& tile : tiles_of(volume)) voxels += static_cast<double>(voxel_count(tile.window.extent));
  return voxels;
}

size_t ValidationTiles::host_bytes(Element element) const {
  double most = 0;
  for (const auto& [extent, sizes] : sizes_) {
    if (sizes.first) most = std::max(most, coarse_bytes(*cut_, element, extent, 1));
  }
  return static_cast<size_t>(most) + resampling_bytes_;
}

CellArray ValidationTiles::coarse_result(const Volume& volume,
                                         const std::function<void(const Box&, Block&)>& read,
                                         TilePrograms<ValidationProgram>& programs, Feeder& feeder,
                                         Element element, const Ranks& ranks) const {
  const Extent extent = box_of(volume).extent;
  const std::optional<CoarseTiles>& first = sizes_.at(extent).first;
  if (!first) return {};
  const CoarseJob job{.element = element,
                      .volume = extent,
                      .periodic = tiling_of(network_, volume).periodic,
                      .mirrored = {},
                      .tiles = *first,
                      .workers = 1,
                      .threads = host_threads(),
                      .read = read,
                      .compute = [&](const CoarseJob::Task& task) { task(programs.coarse(), feeder); }};
  return run_coarse_passes(*cut_, job, ranks, {});
}

}  // namespace ag
