#include "data/structures.h"

#include <mutex>

#include "base/parallel.h"

namespace ag {
namespace {

constexpr int16_t kNoStructure = -1;

// `labels` has the label to give for each index in one channel of the block's target.
TilePieces pieces_in(const Block& block, int channel, std::span<const int16_t> labels, const Box& box) {
  std::vector<int16_t> map(block.voxels());
  for (int64_t v = 0; v < block.voxels(); ++v) {
    const float index = block.target.at(v)[channel];
    map[v] = std::isnan(index) ? kNoStructure : labels[static_cast<int>(index)];
  }
  const LabelRuns runs = find_runs(map, box, kNoStructure);
  return measure_pieces(runs, number_pieces(runs, Connectivity::corners), box);
}

}  // namespace

std::vector<Component> structures_of(const Volume& volume, const Config& config) {
  if (config.head() == Head::linear) return {};
  const bool exclusive = config.head() == Head::softmax;
  const int64_t background = config.data.numbers_objects() ? 0 : config.data.background.value_or(0);
  const AxisFlags periodic = volume.grid_of({.extent = volume.extent}, config.model.periodic()).periodic;
  std::mutex mutex;                      // over the next two
  std::vector<ComponentJoiner> joiners;  // for each channel
  std::vector<int64_t> values;           // each block lists its own labels, and runs have indices into these
  const auto labels_for = [&](const Block& block) {
    const std::scoped_lock lock(mutex);
    joiners.resize(block.target.count, {volume.extent, periodic, Connectivity::corners});
    if (!exclusive) return std::vector<int16_t>{kNoStructure, 0};
    std::vector<int16_t> labels;
    for (const int64_t value : block.labels) {
      const auto index = std::ranges::find(values, value) - values.begin();
      if (index == std::ssize(values)) values.push_back(value);
      labels.push_back(static_cast<int16_t>(value == background ? kNoStructure : index));
    }
    return labels;
  };
  const Pieces pieces(volume, Precision::float32);
  parallel_for(pieces.groups(), [&](int64_t group) {
    pieces.read(group, Parts::target, [&](const Box& box, const Block& block) {
      const std::vector<int16_t> labels = labels_for(block);
      for (int c = 0; c < block.target.count; ++c) {
        TilePieces tile = pieces_in(block, c, labels, box);
        const std::scoped_lock lock(mutex);
        joiners[c].add(std::move(tile));
      }
    });
  });
  std::vector<Component> structures;
  for (int64_t c = 0; c < std::ssize(joiners); ++c) {
    const Components found = std::move(joiners[c]).finish();
    for (const Component& component : found.list)
      structures.emplace_back(component).label = exclusive ? values[component.label] : c;
  }
  return structures;
}

}  // namespace ag
