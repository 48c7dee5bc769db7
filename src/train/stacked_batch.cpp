#include "train/stacked_batch.h"

#include "data/tiles.h"
#include "kernels/math/augment.h"

namespace ag {
namespace {

struct HostIo {
  static void store(const Tensor& tensor, int64_t index, float value) { tensor.floats()[index] = value; }
};

bool only_mirrors(const TrainConfig& train) {
  return std::ranges::all_of(train.augment,
                             [](Augment kind) { return kind > Augment::shift && kind <= Augment::turn; });
}

bool is_plain_mean(const TrainConfig& train) {
  return !traits_of(train.loss).has_dice_term && train.loss != LossKind::relative_l2 &&
         train.class_weights.values.empty();
}

}  // namespace

int StackedBatch::size_for(const Config& config, std::span<const Volume> volumes, int ranks) {
  // Larger samples keep the kernels busy by themselves, and a larger stack would leave the cache.
  constexpr int64_t kMostVoxels = 1 << 16;
  const TrainConfig& train = config.train;
  const int own = train.batch_size() / ranks;
  if (own < 2 || train.batch_size() % ranks != 0 || !only_mirrors(train) || !is_plain_mean(train) ||
      train.unrolled_steps() > 1 || config.model.dropout > 0 || config.head() == Head::sigmoid) {
    return 1;
  }
  const Volume& first = volumes.front();
  const Extent& patch = first.extent;
  const auto counts_as_first = [&](const Volume& volume) {
    const Survey& survey = volume.survey;
    const auto is_complete = [&](const Moments& channel) {
      return channel.count == static_cast<double>(survey.counted);
    };
    return volume.extent == patch && volume.cut == first.cut && survey.existing.extent == patch &&
           !volume.resampling && survey.counted == first.survey.counted &&
           std::ranges::all_of(survey.target, is_complete);
  };
  // A turn swaps only axes that are alike, so it keeps the extent if those have one length.
  const auto keeps_extent = [&](const Volume& volume) {
    for (int a = 0; a < 3 && train.augments(Augment::turn); ++a) {
      const int b = (a + 1) % 3;
      if (patch[a] != patch[b] &&
          can_turn(volume.extent, volume.spacing.value_or(kUnitCubes), config.model.periodic(), a, b))
        return false;
    }
    return true;
  };
  const bool are_alike = clipped(*train.patch, patch) == patch &&
                         std::ranges::all_of(volumes, counts_as_first) &&
                         std::ranges::all_of(volumes, keeps_extent);
  return are_alike && voxel_count(patch) * own <= kMostVoxels ? own : 1;
}

void StackedBatch::put(int index, int count, const Block& source, const Patch& patch) {
  const Extent& extent = patch.grid.extent;
  if (index == 0) {
    block_.extent = {extent[0] * count, extent[1], extent[2]};
    block_.input.reshape(block_.voxels(), source.input.count);
    block_.target.reshape(block_.voxels(), source.target.count);
    block_.mask.resize(block_.voxels());
    patch_ = {.source = {.extent = block_.extent},
              .grid = {.extent = block_.extent, .periodic = patch.grid.periodic, .batch = count}};
  }
  const int64_t first = voxel_count(extent) * index;
  const auto tensor_of = [&](Channels& channels) {
    return Tensor{channels.at(first), channels.count, channels.pitch};
  };
  Sample sample{.volume = {source.input.values.data(), source.target.values.data(),
                           source.mask.empty() ? nullptr : source.mask.data(), source.extent},
                .grids = {patch.grid},
                .warp = patch.warp};
  if (patch.warp.source == Extent{})
    sample.warp = {.source = extent, .matrix = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}};
  const Resample mirror{&sample, &patch.grid,        tensor_of(block_.input), tensor_of(block_.target),
                        true,    &block_.mask[first]};
  for (int64_t v = 0; v < voxel_count(extent); ++v)
    math::at_voxel(mirror, math::position_of(extent, v), v, HostIo());
  if (index + 1 == count && std::ranges::count(block_.mask, 0) == 0) block_.mask.clear();
}

}  // namespace ag
