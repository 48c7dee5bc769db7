#include "planner/dice_prior.h"

#include "data/labels.h"
#include "data/sampler.h"
#include "kernels/math/crop.h"

namespace ag {

std::vector<double> dice_prior_of(const Model& model, std::span<const Volume> volumes) {
  constexpr size_t kSamples = 256;
  const int64_t draws = std::clamp<int64_t>(std::ssize(volumes), 256, 4096);
  Config config = model.config;
  config.train.augment.clear();
  Sampler sampler(volumes, config, {1, 1, 1});
  std::map<size_t, std::vector<Box>> patches;
  for (int64_t i = 0; i < draws; ++i) {
    const Sampler::Draw draw = sampler.draw(i);
    patches[draw.volume].push_back(draw.patch.source);
  }

  std::vector<double> means(model.outputs);
  for (const auto& [index, boxes] : patches) {
    const Volume& volume = volumes[index];
    for (const auto& [label, sample] : volume.survey.labelled_voxels) {
      std::vector<int64_t> voxels = sample.voxels();
      voxels.resize(std::min(voxels.size(), kSamples));
      double hits = 0;
      for (const int64_t voxel : voxels) {
        const Extent at = volume.position_of(voxel);
        for (const Box& box : boxes)
          hits +=
              math::contains(box, 0, at[0]) && math::contains(box, 1, at[1]) && math::contains(box, 2, at[2])
                  ? 1
                  : 0;
      }
      // The survey has counted the file's voxels.
      hits *= static_cast<double>(volume.voxels()) / static_cast<double>(volume.file_voxels());
      means[class_index(label, config.data.classes, volume.target_place)] +=
          volume.survey.label_counts.at(label) * hits / static_cast<double>(voxels.size() * draws);
    }
  }
  for (double& mean : means) mean = std::round(mean);
  return means;
}

}  // namespace ag
