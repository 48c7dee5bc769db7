#include "data/sampler.h"

#include <algorithm>

#include "data/tiles.h"

namespace ag {
namespace {

enum Stream : uint64_t { order = 1, position, anchor };

}  // namespace

SurveyPlan Sampler::survey_plan(const Volume& volume, size_t volumes, const Config& config) {
  constexpr size_t kAllAnchors = size_t{1} << 21U;
  const bool is_whole = clipped(*config.train.patch, volume.extent) == volume.extent;
  return {.head = config.head(),
          .with_target = true,
          .sampled_voxels = std::clamp<size_t>(kAllAnchors / volumes, 256, is_whole ? 256 : 8192),
          .samples_labels = config.train.foreground > 0 && !is_whole,
          .seed = Random{static_cast<uint64_t>(config.train.seed), Stream::anchor}.bits()};
}

Sampler::Sampler(std::span<const Volume> volumes, const Config& config, const Extent& cell)
    : volumes_(volumes), config_(config), patch_(*config.train.patch), cell_(cell) {
  for (size_t i = 0; i < volumes.size(); ++i) {
    const Survey& survey = volumes[i].survey;
    if (survey.counted > 0) usable_.push_back(i);
    Anchors& anchors = anchors_.emplace_back();
    if (survey.counted < volumes[i].file_voxels()) anchors.counted = survey.counted_voxels.voxels();
    for (const auto& [label, sample] : survey.labelled_voxels) {
      if (label != config.data.background_class()) anchors.foreground.push_back(sample.voxels());
    }
  }
}

Extent Sampler::draw_centre(size_t volume, Random& random) const {
  const Anchors& anchors = anchors_[volume];
  const Extent& extent = volumes_[volume].extent;
  const bool foreground = !anchors.foreground.empty() && random.chance(config_.train.foreground);
  const std::vector<int64_t>& voxels =
      foreground ? anchors.foreground[random.below(anchors.foreground.size())] : anchors.counted;
  const int64_t voxel =
      voxels.empty() ? random.below(voxel_count(extent)) : voxels[random.below(voxels.size())];
  return {static_cast<int>(voxel / extent[2] / extent[1]), static_cast<int>(voxel / extent[2] % extent[1]),
          static_cast<int>(voxel % extent[2])};
}

// Drawing the centre, rather than the origin, keeps the volume's edges from being rare.
Box Sampler::box_around(const Extent& centre, const Volume& volume, Random& random) const {
  Box box{.extent = clipped(patch_, volume.extent)};
  for (int axis = 0; axis < 3; ++axis) {
    const int length = volume.extent[axis];
    const int cell = cell_[axis];
    int& origin = box.origin[axis] =
        std::clamp(centre[axis] - box.extent[axis] / 2, 0, length - box.extent[axis]);
    if (config_.train.augments(Augment::shift)) {
      const bool may_shift =
          origin == 0 && config_.model.boundary[axis] == Boundary::open && length >= 4 * cell;
      if (may_shift) origin = std::min(random.below(cell), centre[axis]);
    } else if (box.extent[axis] >= cell) {
      // The nearest cell from which the patch still holds its centre.
      const int earliest = round_up(std::max(centre[axis] - box.extent[axis] + 1, 0), cell);
      origin = std::clamp(origin / cell * cell, earliest, centre[axis] / cell * cell);
    }
    box.extent[axis] = std::min(box.extent[axis], length - origin);
  }
  return box;
}

int64_t Sampler::patch_voxels(const Volume& volume) const {
  return voxel_count(clipped(patch_, volume.extent));
}

// Ranks wait for a batch's largest patch, so each pool of batches trades volumes until a batch's are alike in
// size. A pool is a small part of the epoch, which keeps any two volumes from always meeting.
void Sampler::order_epoch(uint64_t epoch) {
  constexpr size_t kMostPooled = 8;
  constexpr size_t kLeastPools = 4;
  epoch_ = epoch;
  Random random{static_cast<uint64_t>(config_.train.seed), Stream::order, epoch};
  const size_t count = usable_.size();
  order_ = random.permutation(count);
  const auto batch = static_cast<size_t>(config_.train.batch_size());
  const size_t pooled = std::min(kMostPooled, count / batch / kLeastPools);
  if (batch == 1 || pooled < 2) return;
  // The epoch's first volumes may complete the last one's batch.
  for (size_t first = (batch - epoch * count % batch) % batch; first + batch <= count;
       first += pooled * batch) {
    const size_t batches = std::min(pooled, (count - first) / batch);
    size_t* place = &order_[first];
    std::vector<size_t> pool(place, place + batches * batch);
    std::ranges::stable_sort(pool, {}, [&](size_t i) { return patch_voxels(volumes_[usable_[i]]); });
    for (const size_t drawn : random.permutation(batches))
      place = std::copy_n(&pool[drawn * batch], batch, place);
  }
}

Sampler::Draw Sampler::draw(int64_t number) {
  const auto seed = static_cast<uint64_t>(config_.train.seed);
  const auto index = static_cast<uint64_t>(number);
  if (index / usable_.size() != epoch_) order_epoch(index / usable_.size());
  Random random{seed, Stream::position, index};
  const size_t chosen = usable_[order_[index % usable_.size()]];
  const Volume& volume = volumes_[chosen];
  const Box box = box_around(draw_centre(chosen, random), volume, random);
  const std::array<bool, 3> periodic = config_.model.periodic();
  return {chosen, augmented(volume, box, volume.grid_of(box, periodic), periodic, config_.train, random),
          random.bits()};
}

std::vector<Extent> Sampler::largest_grids() const {
  std::vector<Extent> grids;
  for (const Volume& volume : volumes_) {
    std::ranges::copy(turned_grids(clipped(patch_, volume.extent), config_.train), std::back_inserter(grids));
  }
  return grids;
}

int64_t Sampler::most_source_voxels() const {
  int64_t most = 0;
  for (const Volume& volume : volumes_) {
    most = std::max(most, voxel_count(largest_source(volume, clipped(patch_, volume.extent), config_.train)));
  }
  return most;
}

int64_t Sampler::mean_voxels() const {
  int64_t total = 0;
  for (const Volume& volume : volumes_) total += patch_voxels(volume);
  return total / std::ssize(volumes_);
}

Extent default_patch(std::span<const Volume> volumes, const ModelConfig& model,
                     const std::optional<Spacing>& spacing) {
  const int64_t most_voxels = model.architecture == Architecture::gcn ? 1 << 20 : 48 * 48 * 48;
  const std::vector<Extent> extents = extents_of(volumes);
  Extent patch = enclosing(extents);
  const auto too_large = [&](const Extent& volume) {
    return voxel_count(clipped(patch, volume)) > most_voxels;
  };
  if (std::ranges::none_of(extents, too_large)) return kWholeVolume;
  // Trims the axis that is longest in space, so that the patch sees about as far in every direction.
  constexpr int kStep = 8;
  const Spacing sizes = spacing.value_or(kUnitCubes);
  for (const Extent& volume : extents) {
    while (too_large(volume)) {
      const int axis = std::ranges::max(
          std::array{0, 1, 2}, {}, [&](int a) { return patch[a] > 2 * kStep ? patch[a] * sizes[a] : 0; });
      patch[axis] = (patch[axis] - 1 - patch[axis] / 16) / kStep * kStep;
    }
  }
  return patch;
}

}  // namespace ag
