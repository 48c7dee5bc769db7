#include "train/validation_labels.h"

#include "base/parallel.h"

namespace ag {
namespace {

constexpr int16_t kNoClass = -1;

// Calls body(index in a, index in b, voxels) for the runs that share any.
template <class Body>
void for_each_overlap(const LabelRuns& a, const LabelRuns& b, const Body& body) {
  const auto end_of = [](const LabelRun& run) { return Extent{run.z, run.y, run.end}; };
  for (size_t i = 0, k = 0; i < a.size() && k < b.size(); ++(end_of(a[i]) < end_of(b[k]) ? i : k)) {
    const int voxels = std::min(a[i].end, b[k].end) - std::max(a[i].begin, b[k].begin);
    if (a[i].z == b[k].z && a[i].y == b[k].y && voxels > 0) body(i, k, voxels);
  }
}

}  // namespace

PackedRuns kept_labels(std::span<const float> indices, const Tile& tile, const Extent& origin,
                       int background) {
  // Where the window must lie for its kept part to fall into place.
  Box placed = moved(tile.window, origin);
  for (int axis = 0; axis < 3; ++axis) {
    if (tile.kept.origin[axis] >= tile.split[axis]) placed.origin[axis] += tile.gap[axis];
  }
  return {find_runs(as_labels(indices, kNoClass), placed, background), moved(tile.kept, placed.origin)};
}

PredictedLabels gather_labels(const PredictedLabels& own, const Ranks& ranks) {
  PredictedLabels all(own.size());
  for (PredictedLabels& of_rank : ranks.all_gather(own)) {
    for (size_t i = 0; i < all.size(); ++i) std::ranges::move(of_rank[i], std::back_inserter(all[i]));
  }
  return all;
}

ValidationLabels::Compared::Compared(const Model& model, const Volume& volume, std::vector<PackedRuns> tiles)
    : sums(volume), true_voxels(model.outputs) {
  if (tiles.empty() && volume.survey.counted > 0)
    throw std::logic_error("a validation has not kept its labels");
  const int background = model.config->data.background_index();
  std::vector<PackedRuns> truths;
  Block block;
  for (PackedRuns& tile : tiles) {
    const Box box = tile.box();
    model.read_on_file_grid(volume, volume.scaling, box, Parts::target, block);
    const LabelRuns truth = find_runs(as_labels(block.target.values, kNoClass), box, kNoClass);
    for (const LabelRun& run : truth) true_voxels[run.label] += run.length();
    truths.emplace_back(truth, box);
    if (block.mask.empty()) continue;
    // The network gives a label outside the mask too, and that must not join any components.
    std::vector<int16_t> labels(block.voxels(), static_cast<int16_t>(background));
    tile.paint(box, labels);
    for (int64_t v = 0; v < block.voxels(); ++v) labels[v] = block.mask[v] != 0 ? labels[v] : kNoClass;
    tile = PackedRuns(find_runs(labels, box, background), box);
  }
  components.emplace(tiles, volume.file_grid(model.config->model.periodic()), kMostComponentBytes);
  for (size_t t = 0; t < tiles.size(); ++t) {
    const Box& box = tiles[t].box();
    const LabelRuns runs = tiles[t].runs();
    const std::vector<int64_t> indices = components->indices_of(runs, box);
    const LabelRuns truth = truths[t].runs();
    for_each_overlap(runs, truth, [&](size_t own, size_t other, int voxels) {
      if (indices[own] >= 0) overlaps[{indices[own], truth[other].label}] += voxels;
    });
  }
}

ValidationLabels::ValidationLabels(const Model& model, std::span<const Volume> volumes,
                                   PredictedLabels predicted)
    : model_(model), volumes_(volumes.size()) {
  parallel_for(std::ssize(volumes),
               [&](int64_t i) { volumes_[i].emplace(model, volumes[i], std::move(predicted[i])); });
}

Evaluation ValidationLabels::score(const ComponentRule& rule) const {
  const int64_t classes = model_.outputs;
  const int background = model_.config->data.background_index();
  std::vector<VolumeSums> sums;
  for (const std::optional<Compared>& volume : volumes_) {
    // Every voxel is background, but for those of the components that stay.
    std::vector<int64_t> confusion(classes * classes);
    for (int64_t c = 0; c < classes; ++c) confusion[c * classes + background] = volume->true_voxels[c];
    const std::vector<bool> dropped = volume->components->dropped_by(rule);
    for (const auto& [key, voxels] : volume->overlaps) {
      const auto [component, truth] = key;
      if (dropped[component]) continue;
      confusion[truth * classes + background] -= voxels;
      confusion[truth * classes + volume->components->list()[component].label] += voxels;
    }
    sums.emplace_back(volume->sums).tallies.counts = SparseCounts(confusion);
  }
  return {std::move(sums), model_.config, model_.outputs};
}

std::vector<int> ValidationLabels::false_components(const ComponentRule& rule,
                                                    const ComponentRule& base) const {
  std::vector<int> counts(model_.outputs);
  for (const std::optional<Compared>& volume : volumes_) {
    const std::span<const Component> list = volume->components->list();
    std::vector<int64_t> surplus(list.size());  // of wrong voxels over right ones
    for (const auto& [key, voxels] : volume->overlaps)
      surplus[key.first] += key.second == list[key.first].label ? -voxels : voxels;
    const std::vector<bool> dropped = volume->components->dropped_by(rule);
    const std::vector<bool> before = volume->components->dropped_by(base);
    for (size_t i = 0; i < list.size(); ++i) {
      if (dropped[i] && !before[i] && surplus[i] > 0) ++counts[list[i].label];
    }
  }
  return counts;
}

}  // namespace ag
