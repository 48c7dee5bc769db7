#include "predict/object_scorer.h"

#include "base/pack.h"
#include "data/resampling.h"

namespace ag {
namespace {

// A list that grows holds its old memory and its new at once.
constexpr size_t kOverlapBytes = 3 * sizeof(ObjectOverlap);

}  // namespace

TileNeeds ObjectScorer::needs(const Model& model, std::span<const BatchFile> files, size_t memory) {
  TileNeeds needs{.voxel_bytes = 2 * model.voxel_bytes() + sizeof(double) + 2 * sizeof(int32_t)};
  for (const BatchFile& file : files) {
    const size_t worst = kOverlapBytes * voxel_count(file.shape.extent);
    needs.reserved_bytes = std::max(needs.reserved_bytes, std::min(worst, memory / 4));
  }
  return needs;
}

ObjectScorer::ObjectScorer(const Volume& volume, const TileNeeds& needs, VolumeSums& sums)
    : volume_(volume), most_bytes_(needs.reserved_bytes), sums_(sums = VolumeSums(volume)) {}

std::string ObjectScorer::encode(const Box& tile, TileResult& result) {
  if (!result.objects.empty())
    return pack(TileScores{{}, overlaps_of(volume_.true_objects(tile), result.objects)});
  constexpr int64_t kClasses = kRim + 1;
  Block& truth = result.block;
  volume_.read(tile, Parts::target, truth);
  std::vector<int16_t> likeliest(truth.voxels());
  label_likeliest(result.planes, likeliest);
  std::vector<int64_t> counts(kClasses * kClasses);
  for (size_t v = 0; v < likeliest.size(); ++v) {
    if (const float index = truth.target.values[v]; !std::isnan(index))
      ++counts[truth.labels[static_cast<size_t>(index)] * kClasses + likeliest[v]];
  }
  return pack(TileScores{SparseCounts(counts), {}});
}

void ObjectScorer::collect(int64_t /*index*/, std::string_view encoded) {
  const auto [counts, overlaps] = unpack<TileScores>(encoded);
  const std::scoped_lock lock(mutex_);
  sums_.tallies.counts += counts;
  if ((overlaps_.size() + overlaps.size()) * kOverlapBytes > most_bytes_)
    refuse("{}: it has too many objects to match; raise `memory`", volume_.name);
  overlaps_.insert(overlaps_.end(), overlaps.begin(), overlaps.end());
}

void ObjectScorer::finish() { sums_.objects = match_objects(std::move(overlaps_)); }

}  // namespace ag
