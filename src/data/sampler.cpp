#include "data/sampler.h"

#include <algorithm>

#include "base/random.h"
#include "data/tiles.h"

namespace ag {
namespace {

enum Stream : uint64_t { order = 1, position };

}  // namespace

Sampler::Draw Sampler::draw(int64_t number) {
  const auto index = static_cast<uint64_t>(number);
  if (index / volumes_.size() != epoch_) {
    epoch_ = index / volumes_.size();
    order_ = Random{seed_, Stream::order, epoch_}.permutation(volumes_.size());
  }
  Random random{seed_, Stream::position, index};
  Draw drawn{.volume = order_[index % volumes_.size()], .random_key = random.bits()};
  const Volume& volume = volumes_[drawn.volume];
  drawn.box.extent = clipped(patch_, volume.extent);
  // Drawing the centre, rather than the origin, keeps the volume's edges from being rare.
  for (int axis = 0; axis < 3; ++axis) {
    const int length = drawn.box.extent[axis];
    drawn.box.origin[axis] =
        std::clamp(random.below(volume.extent[axis]) - length / 2, 0, volume.extent[axis] - length);
  }
  return drawn;
}

int64_t Sampler::most_voxels() const {
  int64_t most = 0;
  for (const Volume& volume : volumes_) most = std::max(most, voxel_count(clipped(patch_, volume.extent)));
  return most;
}

int64_t Sampler::mean_voxels() const {
  int64_t total = 0;
  for (const Volume& volume : volumes_) total += voxel_count(clipped(patch_, volume.extent));
  return total / std::ssize(volumes_);
}

Extent default_patch(std::span<const Volume> volumes) {
  constexpr int64_t kMostPatchVoxels = 1 << 20;
  const std::vector<Extent> extents = extents_of(volumes);
  const Extent patch = patch_within(extents, kMostPatchVoxels);
  return patch == enclosing(extents) ? kWholeVolume : patch;
}

}  // namespace ag
