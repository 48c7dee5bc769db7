#include "predict/batch_ranks.h"

#include <numeric>
#include <utility>

#include "base/profiler.h"
#include "predict/batch_progress.h"

namespace ag {

std::vector<int> assign_owners(std::span<const BatchFile> files, const BatchLayout& layout, int ranks) {
  std::vector<size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return files[i].pending_voxels(); });
  const double all = pending_voxels_of(files);
  std::vector<double> loads(ranks);
  std::vector<int> owners(files.size());
  for (const size_t i : order) {
    const BatchFile& file = files[i];
    const bool is_large = loads.size() > 1 && file.pending_voxels() > all / 4 / ranks;
    // The states of a rollout stay with one rank.
    if (is_large && file.rollout_steps == 1 &&
        (file.volumes > 1 || layout.tile_sizes.at(file.shape) != file.shape.extent)) {
      owners[i] = kAllRanks;
      continue;
    }
    owners[i] = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[owners[i]] += file.pending_voxels();
  }
  return owners;
}

void TileOutbox::add(int frame, int64_t tile, std::string encoded) {
  const std::scoped_lock lock(mutex_);
  tiles_.emplace_back(frame, tile, std::move(encoded));
}

void TileOutbox::clear() { take(); }

void TileOutbox::gather(const Context& context, const Receiver& receive) {
  const Tiles ready = take();
  context.ranks.gather(pack(ready), [&](std::string_view bytes) {
    const ProfileScope scope(context.profiler, Phase::writing);
    for (const auto& [frame, tile, encoded] : unpack<Tiles>(bytes)) receive(frame, tile, encoded);
  });
}

TileOutbox::Tiles TileOutbox::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(tiles_, {});
}

}  // namespace ag
