#include "predict/volume_scorer.h"

#include <fmt/format.h>

#include <utility>

#include "base/pack.h"
#include "data/labels.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

// Calls body(index in the box) for each voxel of the tile.
template <class Body>
void for_each_voxel(const Box& tile, const Box& box, const Body& body) {
  const Box inner = within(tile, box);
  for (int z = inner.origin[0]; z < inner.origin[0] + inner.extent[0]; ++z) {
    for (int y = inner.origin[1]; y < inner.origin[1] + inner.extent[1]; ++y) {
      const int64_t first = math::flat_index(box.extent, z, y, inner.origin[2]);
      for (int64_t v = first; v < first + inner.extent[2]; ++v) body(v);
    }
  }
}

// From corner to corner: the farthest that two voxels can be apart.
double diagonal_of(const Extent& extent, const Spacing& spacing) {
  return std::hypot((extent[0] - 1) * spacing[0], (extent[1] - 1) * spacing[1], (extent[2] - 1) * spacing[2]);
}

// `indices` are of classes, and cover `box`.
Surface surface_of_region(const ClassRegion& region, const std::vector<int64_t>& classes,
                          std::span<const int16_t> indices, const Box& box, const Box& tile,
                          const Extent& volume) {
  std::vector<int16_t> set_of_class(classes.size());
  std::ranges::transform(classes, set_of_class.begin(),
                         [&](int64_t label) -> int16_t { return region.holds(label) ? 0 : kNoLabel; });
  std::vector<int16_t> sets(indices.size());
  std::ranges::transform(indices, sets.begin(),
                         [&](int16_t index) { return index == kNoLabel ? index : set_of_class[index]; });
  Surface surface;
  add_surfaces(sets, box, tile, volume, kNoLabel, {&surface, 1});
  return surface;
}

// Against the truth as the file has it, which is read a piece at a time since it may be float64.
Tallies tally_errors(const TileResult& result, const Volume& volume) {
  Tallies sums(volume.survey.target.size() * SumErrors::kSums);
  const auto tally = [&](const Box& part, const Block& block) {
    for (int c = 0; c < block.target.count; ++c) {
      const float* plane = result.planes.data() + c * voxel_count(result.box.extent);
      const double scale = result.units.scale_of(c);
      const double offset = result.units.undo(c, 0);
      double squared = 0;
      double absolute = 0;
      block.target.visit([&](const auto& truths) {
        size_t next = c;
        for_each_voxel(part, result.box, [&](int64_t v) {
          const double truth = truths[std::exchange(next, next + block.target.pitch)];
          const double error = std::isnan(truth) ? 0 : plane[v] * scale + offset - truth;
          squared += error * error;
          absolute += std::abs(error);
        });
      });
      sums[c * SumErrors::kSums + SumErrors::squared] += squared;
      sums[c * SumErrors::kSums + SumErrors::absolute] += absolute;
    }
  };
  const Pieces pieces(volume, result.box, Precision::full);
  for (int64_t group = 0; group < pieces.groups(); ++group) pieces.read(group, Parts::target, tally);
  return sums;
}

}  // namespace

TileNeeds VolumeScorer::needs(const Model& model, std::span<const BatchFile> files,
                              const std::optional<Extent>& forced_tile, size_t memory) {
  const Head head = model.config->head();
  const size_t target_bytes = sizeof(float) * pitch_of(model.target_channels());
  if (head == Head::linear) return {.voxel_bytes = target_bytes};
  // At worst every stretch of every row has a piece of every surface. Narrow tiles make more stretches.
  const double stretch = std::min(forced_tile.value_or(kWholeVolume)[2], 32);
  const size_t regions = model.config->data.regions.size();
  const auto surfaces = static_cast<double>(model.outputs + regions);
  double worst = 0;
  for (const BatchFile& file : files) {
    const auto [depth, height, length] = file.shape.extent;
    worst = std::max(worst, 12.0 * sizeof(SurfaceWord) * surfaces * depth * height * (1 + length / stretch));
  }
  return {.planes = head == Head::sigmoid,
          .labels = head == Head::softmax,
          .overlap = 1,
          .voxel_bytes = target_bytes + sizeof(double) * model.target_channels() +
                         (regions > 0 ? 3 : 2) * sizeof(int16_t),
          .worker_bytes = sizeof(int64_t) * tally_count(head, model.outputs),
          .reserved_bytes = static_cast<size_t>(std::min(worst, static_cast<double>(memory) / 2))};
}

// Half of what is reserved is for measuring, and for the next volume's first tiles.
VolumeScorer::VolumeScorer(const Volume& volume, const Config& config, const TileNeeds& needs,
                           VolumeSums& sums, Log log)
    : volume_(volume),
      config_(config),
      log_(std::move(log)),
      sums_(sums = VolumeSums(volume)),
      most_surface_bytes_(needs.reserved_bytes / 2) {}

VolumeScorer::TileScores VolumeScorer::score_classes(const Box& tile, TileResult& result) const {
  const DataConfig& data = config_.data;
  const size_t classes = data.classes.size();
  use_classes(result.block, data.classes, volume_.target_place);
  std::vector<int16_t> truth(result.labels.size());
  for (size_t v = 0; v < truth.size(); ++v) {
    const float index = result.block.target.values[v];
    truth[v] = static_cast<int16_t>(std::isnan(index) ? kNoLabel : index);
    result.labels[v] = std::isnan(index) ? kNoLabel : result.labels[v];
  }
  std::vector<int64_t> counts(classes * classes);
  for_each_voxel(tile, result.box, [&](int64_t v) {
    if (truth[v] != kNoLabel) ++counts[truth[v] * classes + result.labels[v]];
  });
  TileScores scores{.surfaces = {std::vector<Surface>(classes), std::vector<Surface>(classes)}};
  scores.tallies.counts = SparseCounts(counts);
  add_surfaces(truth, result.box, tile, volume_.extent, data.background_index(), scores.surfaces[0]);
  add_surfaces(result.labels, result.box, tile, volume_.extent, data.background_index(), scores.surfaces[1]);
  for (const ClassRegion& region : data.regions) {
    const auto surface_in = [&](std::span<const int16_t> indices) {
      return surface_of_region(region, data.classes, indices, result.box, tile, volume_.extent);
    };
    scores.surfaces[0].push_back(surface_in(truth));
    scores.surfaces[1].push_back(surface_in(result.labels));
  }
  return scores;
}

VolumeScorer::TileScores VolumeScorer::score_flags(const Box& tile, const TileResult& result) const {
  const Block& block = result.block;
  const size_t labels = block.target.count;
  TileScores scores{.surfaces = {std::vector<Surface>(labels), std::vector<Surface>(labels)}};
  std::vector<int64_t> counts(labels * TallyLabels::kSums);
  std::vector<int16_t> truth(block.voxels());
  std::vector<int16_t> predicted(block.voxels());
  // NOLINTNEXTLINE(bugprone-too-small-loop-variable): at most 4096
  for (int16_t c = 0; c < block.target.count; ++c) {
    for (int64_t v = 0; v < block.voxels(); ++v) {
      const float flag = block.target.at(v)[c];
      truth[v] = flag == 1 ? c : kNoLabel;
      predicted[v] = !std::isnan(flag) && result.planes[c * block.voxels() + v] > 0.5F ? c : kNoLabel;
    }
    for_each_voxel(tile, result.box, [&](int64_t v) {
      if (std::isnan(block.target.at(v)[c])) return;
      ++counts[TallyLabels::cell(c, truth[v] == c, predicted[v] == c)];
    });
    add_surfaces(truth, result.box, tile, volume_.extent, kNoLabel, scores.surfaces[0]);
    add_surfaces(predicted, result.box, tile, volume_.extent, kNoLabel, scores.surfaces[1]);
  }
  scores.tallies.counts = SparseCounts(counts);
  return scores;
}

std::string VolumeScorer::encode(const Box& tile, TileResult& result) {
  const Head head = config_.head();
  if (head == Head::linear) return pack(TileScores{{tally_errors(result, volume_), head}});
  volume_.read(result.box, Parts::target, result.block);
  return pack(head == Head::softmax ? score_classes(tile, result) : score_flags(tile, result));
}

void VolumeScorer::collect(int64_t index, std::string_view encoded) {
  auto scores = unpack<TileScores>(encoded);
  size_t bytes = 0;
  for (const std::vector<Surface>& side : scores.surfaces) {
    for (const Surface& surface : side) bytes += sizeof(Surface) + std::span(surface).size_bytes();
  }
  const std::scoped_lock lock(mutex_);
  early_[index] = std::move(scores.tallies);
  while (const auto next = early_.extract(next_tile_)) {
    sums_.tallies += next.mapped();
    ++next_tile_;
  }
  surfaces_.push_back(std::move(scores.surfaces));
  if ((surface_bytes_ += bytes) > most_surface_bytes_) surfaces_.clear();
}

void VolumeScorer::finish() {
  if (config_.head() == Head::linear) return;
  if (surfaces_.empty()) {
    return log_.note(
        fmt::format("warning: {}: its surfaces are too large for hd95; raise `memory`", volume_.name));
  }
  const auto joined = [&](int side, size_t label) {
    size_t words = 0;
    for (const auto& tile : surfaces_) words += tile[side][label].size();
    Surface whole;
    whole.reserve(words);
    for (auto& tile : surfaces_)
      std::ranges::copy(Surface(std::move(tile[side][label])), std::back_inserter(whole));
    return whole;
  };
  const Spacing spacing = volume_.spacing.value_or(kUnitCubes);
  sums_.length_unit = length_unit_of(volume_, config_.data);
  for (size_t label = 0; label < surfaces_.front()[0].size(); ++label) {
    Surface truth = joined(0, label);
    if (truth.empty()) continue;
    Surface predicted = joined(1, label);
    // Leaving out a class that was missed altogether would make the means better for it.
    sums_.distances.push_back({label, predicted.empty() ? diagonal_of(volume_.extent, spacing)
                                                        : hausdorff_95(std::move(truth), std::move(predicted),
                                                                       volume_.extent, spacing)});
  }
}

}  // namespace ag
