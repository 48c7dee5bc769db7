#include "experiment/init_sample.h"

#include "base/parallel.h"
#include "data/labels.h"
#include "data/tiles.h"

namespace ag {
namespace {

// With fewer volumes than boxes, those of one volume lie along its diagonal.
std::vector<Volume> boxes_within(std::span<const Volume> volumes, int64_t most_voxels) {
  constexpr int64_t kBoxes = 64;
  const int64_t chosen = std::min(kBoxes, std::ssize(volumes));
  const int64_t each = kBoxes / chosen;
  std::vector<Volume> boxes;
  for (int64_t i = 0; i < chosen; ++i) {
    const Volume& volume = volumes[i * std::ssize(volumes) / chosen];
    Box box{.extent = clipped(patch_within({&volume.extent, 1}, std::max<int64_t>(most_voxels / kBoxes, 1)),
                              volume.extent)};
    for (int64_t j = 0; j < (box.extent == volume.extent ? 1 : each); ++j) {
      for (int axis = 0; axis < 3; ++axis) {
        box.origin[axis] =
            static_cast<int>((volume.extent[axis] - box.extent[axis]) * (2 * j + 1) / (2 * each));
      }
      boxes.push_back(volume.cropped(box));
    }
  }
  return boxes;
}

}  // namespace

TargetSample sample_targets(std::span<const Volume> volumes, Head head, int64_t most_voxels) {
  double voxels = 0;
  for (const Volume& volume : volumes) voxels += static_cast<double>(volume.voxels());
  TargetSample sample{.is_complete = voxels <= static_cast<double>(most_voxels)};
  const std::vector<Volume> boxes =
      sample.is_complete ? std::vector<Volume>() : boxes_within(volumes, most_voxels);
  const std::span<const Volume> parts = sample.is_complete ? volumes : boxes;
  std::vector<Survey> surveys(parts.size());
  parallel_for(std::ssize(parts), [&](int64_t i) { surveys[i] = survey_of(parts[i], {head, true}); });
  for (const Survey& survey : surveys) {
    sample.counted += survey.counted;
    for (const auto& [label, count] : survey.label_counts) sample.label_counts[label] += count;
    for (const Moments& channel : survey.target) sample.values += channel;
  }
  if (!parts.empty()) require_few_labels(sample.label_counts.size(), parts.front().target_place);
  return sample;
}

}  // namespace ag
