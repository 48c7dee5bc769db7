#include "metrics/object_matching.h"

#include <tuple>

namespace ag {

std::vector<ObjectOverlap> overlaps_of(const TrueObjects& truth, std::span<const int32_t> predicted) {
  std::vector<ObjectOverlap> overlaps;
  std::unordered_map<int64_t, size_t> places;
  const std::vector<int32_t>& numbers = truth.numbers;
  for (size_t begin = 0, end = 0; begin < numbers.size(); begin = end) {
    while (end < numbers.size() && numbers[end] == numbers[begin] && predicted[end] == predicted[begin])
      ++end;
    const int32_t own = numbers[begin];
    const int32_t other = std::max(predicted[begin], 0);
    if (own <= 0 && other == 0) continue;
    const auto [place, is_new] = places.try_emplace(own * (int64_t{1} << 32U) + other, overlaps.size());
    if (is_new) overlaps.push_back({own > 0 ? truth.ids[own - 1] : 0, std::min(own, 1), other, 0});
    overlaps[place->second].voxels += static_cast<int64_t>(end - begin);
  }
  return overlaps;
}

ObjectCounts match_objects(std::vector<ObjectOverlap> overlaps) {
  struct Prediction {
    int64_t labelled = 0;
    int64_t unlabelled = 0;
    bool is_matched = false;
  };
  std::vector<Prediction> predictions;
  if (!overlaps.empty())
    predictions.resize(std::ranges::max(overlaps, {}, &ObjectOverlap::predicted).predicted + 1);
  for (const ObjectOverlap& overlap : overlaps) {
    Prediction& prediction = predictions[overlap.predicted];
    (overlap.truth == kUnknown ? prediction.unlabelled : prediction.labelled) += overlap.voxels;
  }
  std::erase_if(overlaps, [](const ObjectOverlap& overlap) { return overlap.truth != 1; });
  std::ranges::sort(overlaps, {}, [](const ObjectOverlap& one) { return std::pair(one.id, one.predicted); });

  // An object has two matches only if it is exactly their union, and then they have no other. So taking the
  // first gives as many matches as there can be.
  ObjectCounts counts;
  for (size_t begin = 0, end = 0; begin < overlaps.size(); begin = end) {
    int64_t voxels = 0;
    for (; end < overlaps.size() && overlaps[end].id == overlaps[begin].id; ++end)
      voxels += overlaps[end].voxels;
    ++counts.actual;
    for (size_t i = begin; i < end;) {
      const int32_t number = overlaps[i].predicted;
      int64_t both = 0;
      for (; i < end && overlaps[i].predicted == number; ++i) both += overlaps[i].voxels;
      Prediction& prediction = predictions[number];
      if (number == 0 || prediction.is_matched || 3 * both < voxels + prediction.labelled) continue;
      prediction.is_matched = true;
      ++counts.matched;
      break;
    }
  }
  for (size_t number = 1; number < predictions.size(); ++number) {
    const auto [labelled, unlabelled, is_matched] = predictions[number];
    counts.predicted += is_matched || (labelled > 0 && labelled >= unlabelled) ? 1 : 0;
  }
  return counts;
}

}  // namespace ag
