#include "train/thinning.h"

#include <numbers>
#include <numeric>
#include <set>

#include "data/tiles.h"
#include "report/slices.h"

namespace ag {
namespace {

// The numbers below `count`, ordered so that any first few are a fair sample. Steps of the golden ratio
// spread them evenly. Lists of files often repeat a pattern, such as two phases for each patient, and a step
// that has no factor in common with the count takes each place in such a pattern in turn.
std::vector<size_t> evenly_spread(size_t count) {
  auto step = static_cast<size_t>(std::llround(static_cast<double>(count) / std::numbers::phi));
  while (std::gcd(step, count) != 1) ++step;
  std::vector<size_t> order(count);
  for (size_t i = 0; i < count; ++i) order[i] = i * step % count;
  return order;
}

}  // namespace

Box computed_box(const Model& model, const Volume& volume) {
  return resampling_for(model, file_grid_of(volume)).changes()
             ? Box{.extent = volume.extent}
             : volume.region(model.config->model.periodic());
}

std::vector<VolumePart> choose_validation_parts(std::span<const Volume> volumes, int64_t most_voxels,
                                                const Model& model) {
  std::vector<size_t> order = evenly_spread(volumes.size());
  std::erase_if(order, [&](size_t i) { return volumes[i].survey.counted == 0; });
  std::set<int64_t> labels;
  std::vector<bool> adds_label(volumes.size());
  for (const size_t i : order) {
    for (const auto& [label, voxels] : volumes[i].survey.label_counts) {
      if (labels.insert(label).second) adds_label[i] = true;
    }
  }
  std::stable_partition(order.begin(), order.end(), [&](size_t i) -> bool { return adds_label[i]; });

  constexpr int64_t kLeastVolumes = 4;
  const int64_t most_of_one = most_voxels / std::clamp<int64_t>(std::ssize(order), 1, kLeastVolumes);
  std::vector<VolumePart> parts;
  for (int64_t voxels = 0; const size_t i : order) {
    const Volume& volume = volumes[i];
    const Box computed = computed_box(model, volume);
    const Extent extent = patch_within({&computed.extent, 1}, most_of_one);
    if ((voxels += voxel_count(extent)) > most_voxels) break;
    const Extent focus = within({.origin = focus_of(volume, model.config)}, computed).origin;
    parts.push_back({i, moved(box_around(focus, extent, computed.extent), computed.origin)});
  }
  std::ranges::sort(parts, {}, &VolumePart::volume);
  return parts;
}

}  // namespace ag
