#include "data/sampler.h"

#include <algorithm>
#include <utility>

#include "data/tiles.h"

namespace ag {
namespace {

enum Stream : uint64_t { order = 1, position, anchor };

constexpr size_t kFewAnchors = 256;

// Where a volume has no room to shift by a coarsest cell, it still shifts over the finest levels' cells.
constexpr int kSmallShift = 4;

}  // namespace

SurveyPlan Sampler::survey_plan(size_t volumes, const Config& config) {
  constexpr size_t kAllAnchors = size_t{1} << 21U;
  // The planner reads the samples of labels too.
  const bool plans = config.model.architecture == Architecture::multigrid;
  return {.head = config.head(),
          .with_target = true,
          .sampled_voxels = std::clamp<size_t>(kAllAnchors / volumes, kFewAnchors, 8192),
          .samples_labels = plans || config.train.foreground > 0,
          .seed = Random{static_cast<uint64_t>(config.train.seed), Stream::anchor}.bits()};
}

Sampler::Sampler(std::span<const Volume> volumes, const Config& config, const Extent& cell)
    : volumes_(volumes), config_(config), patch_(*config.train.patch), cell_(cell) {
  for (size_t i = 0; i < volumes.size(); ++i) {
    const Survey& survey = volumes[i].survey;
    if (survey.counted > 0) usable_.push_back(i);
    Anchors& anchors = anchors_.emplace_back();
    if (survey.counted < volumes[i].file_voxels()) anchors.counted = survey.counted_voxels.voxels();
    const bool is_whole = clipped(patch_, volumes[i].extent) == volumes[i].extent;
    if (is_whole) anchors.counted.resize(std::min(anchors.counted.size(), kFewAnchors));
    if (is_whole || config.train.foreground == 0) continue;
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
  return volumes_[volume].position_of(voxel);
}

// Patches stay within the mask's box. It starts at a cell, or else early enough to be shifted.
Box Sampler::region_of(const Volume& volume) const {
  Box region = volume.region(config_.model.periodic());
  for (int axis = 0; axis < 3; ++axis) {
    const int before = config_.train.augments(Augment::shift) ? std::min(region.origin[axis], kSmallShift - 1)
                                                              : region.origin[axis] % cell_[axis];
    region.origin[axis] -= before;
    region.extent[axis] += before;
  }
  return region;
}

Extent Sampler::patch_in(const Volume& volume) const { return clipped(patch_, region_of(volume).extent); }

// Drawing the centre, rather than the origin, keeps the volume's edges from being rare.
Box Sampler::box_around(const Extent& centre, const Volume& volume, Random& random) const {
  const Box region = region_of(volume);
  Box box{.extent = patch_in(volume)};
  for (int axis = 0; axis < 3; ++axis) {
    const int length = region.extent[axis];
    const int at = std::clamp(centre[axis] - region.origin[axis], 0, length - 1);
    const int cell = cell_[axis];
    int& origin = box.origin[axis] = std::clamp(at - box.extent[axis] / 2, 0, length - box.extent[axis]);
    if (config_.train.augments(Augment::shift)) {
      const int most =
          length == volume.extent[axis] && length >= 4 * cell ? cell : std::min(cell, kSmallShift);
      const bool may_shift =
          origin == 0 && config_.model.boundary[axis] == Boundary::open && length >= 4 * most;
      if (may_shift) origin = std::min(random.below(most), at);
    } else if (box.extent[axis] >= cell) {
      // The nearest cell from which the patch still holds its centre.
      const int earliest = round_up(std::max(at - box.extent[axis] + 1, 0), cell);
      origin = std::clamp(origin / cell * cell, earliest, at / cell * cell);
    }
    box.extent[axis] = std::min(box.extent[axis], length - origin);
  }
  return moved(box, region.origin);
}

int64_t Sampler::patch_voxels(const Volume& volume) const { return voxel_count(patch_in(volume)); }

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

bool Sampler::advance_to(double done) {
  const bool may_warp = done < config_.train.warp_until.value_or(INFINITY);
  return std::exchange(may_warp_, may_warp) != may_warp;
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
  return {chosen,
          augmented(volume, box, volume.grid_of(box, periodic), periodic, config_.train, may_warp_, random),
          random.bits()};
}

std::vector<Extent> Sampler::largest_grids() const {
  std::vector<Extent> grids;
  for (const Volume& volume : volumes_) {
    std::ranges::copy(turned_grids(patch_in(volume), config_.train), std::back_inserter(grids));
  }
  return grids;
}

int64_t Sampler::most_source_voxels() const {
  int64_t most = 0;
  for (const Volume& volume : volumes_) {
    most = std::max(most, voxel_count(largest_source(volume, patch_in(volume), config_.train)));
  }
  return most;
}

int64_t Sampler::mean_voxels() const {
  int64_t total = 0;
  for (const Volume& volume : volumes_) total += patch_voxels(volume);
  return total / std::ssize(volumes_);
}

}  // namespace ag
