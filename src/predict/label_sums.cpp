#include "predict/label_sums.h"

#include <unordered_map>

namespace ag {

std::vector<Component> sums_by_label(const LabelRuns& runs) {
  std::vector<Component> sums;
  std::unordered_map<int, size_t> places;
  for (const LabelRun& run : runs) {
    if (run.label < 0) continue;
    if (const auto [place, is_new] = places.try_emplace(run.label, sums.size()); is_new) {
      sums.push_back(component_of(run));
    } else {
      sums[place->second] += component_of(run);
    }
  }
  return sums;
}

std::vector<Component> sums_of_tile(const TileResult& result, const Config& config) {
  if (!result.objects.empty()) return sums_by_label(find_runs(result.objects, result.box, 0));
  if (!result.labels.empty())
    return sums_by_label(find_runs(result.labels, result.box, config.data.background_index()));
  if (config.head() != Head::sigmoid) return {};
  std::vector<Component> sums;
  std::vector<int16_t> labels(voxel_count(result.box.extent));
  for (size_t first = 0; first < result.planes.size(); first += labels.size()) {
    std::ranges::transform(std::span(result.planes).subspan(first, labels.size()), labels.begin(),
                           [channel = static_cast<int16_t>(first / labels.size())](float chance) {
                             return chance > 0.5F ? channel : kNoLabel;
                           });
    std::ranges::copy(sums_by_label(find_runs(labels, result.box, kNoLabel)), std::back_inserter(sums));
  }
  return sums;
}

void LabelSums::add(std::span<const Component> pieces) {
  for (const Component& piece : pieces) {
    if (piece.label >= end()) sums_.resize(piece.label + 1);
    if (Component& sum = sums_[piece.label]; sum.voxels == 0) {
      sum = piece;
    } else {
      sum += piece;
    }
  }
}

}  // namespace ag
