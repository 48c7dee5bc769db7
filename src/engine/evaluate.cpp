#include "engine/evaluate.h"

#include "data/labels.h"
#include "engine/hausdorff.h"
#include "engine/inputs.h"
#include "report/progress.h"

namespace ag {
namespace {

// Predictions may be averages over models and flips, so they are scored here and not on the device.
Tallies tally_errors(const Planes& planes, const Volume& volume) {
  Tallies sums(static_cast<size_t>(volume.target.count) * SumErrors::kSums);
  for (int c = 0; c < volume.target.count; ++c) {
    for (int64_t v = 0; v < volume.voxels(); ++v) {
      if (std::isnan(volume.target.at(v)[c])) continue;
      const double error = double{planes[c * volume.voxels() + v]} - volume.target.at(v)[c];
      sums[c * SumErrors::kSums + SumErrors::squared] += error * error;
      sums[c * SumErrors::kSums + SumErrors::absolute] += std::abs(error);
    }
  }
  return sums;
}

// `outcome(v)` is 2 for a voxel that truly has the class, plus 1 for one that is predicted to.
template <class Outcome>
double distance_of(const Volume& volume, const Outcome& outcome) {
  std::vector<uint8_t> sets(volume.voxels());
  for (int64_t v = 0; v < volume.voxels(); ++v) sets[v] = outcome(v);
  return hausdorff_95(sets, volume.extent, volume.spacing.value_or(kUnitCubes));
}

void add_classes(VolumeSums& sums, const Planes& planes, const Volume& volume, const DataConfig& data) {
  const auto classes = static_cast<int>(data.classes.size());
  std::vector<std::array<int16_t, 2>> pairs(volume.voxels(), {-1, -1});
  std::vector<bool> occurs(classes);
  sums.tallies.resize(static_cast<size_t>(classes) * classes);
  for (int64_t v = 0; v < volume.voxels(); ++v) {
    if (!volume.is_counted(v)) continue;
    pairs[v] = {static_cast<int16_t>(volume.target.values[v]),
                static_cast<int16_t>(likeliest(planes, volume.voxels(), v))};
    sums.tallies[pairs[v][0] * classes + pairs[v][1]] += 1;
    occurs[pairs[v][0]] = true;
  }
  for (int c = 0; c < classes; ++c) {
    const auto outcome = [&](int64_t v) { return (pairs[v][0] == c ? 2 : 0) + (pairs[v][1] == c ? 1 : 0); };
    sums.distances.push_back(occurs[c] && c != data.background_index() ? distance_of(volume, outcome) : NAN);
  }
}

void add_labels(VolumeSums& sums, const Planes& planes, const Volume& volume) {
  sums.tallies.resize(static_cast<size_t>(volume.target.count) * TallyLabels::kSums);
  for (int c = 0; c < volume.target.count; ++c) {
    sums.distances.push_back(distance_of(volume, [&](int64_t v) {
      const float truth = volume.target.at(v)[c];
      if (std::isnan(truth)) return 0;
      const int outcome = (truth == 1 ? 2 : 0) + (planes[c * volume.voxels() + v] > 0.5F ? 1 : 0);
      sums.tallies[c * TallyLabels::kSums + outcome] += 1;
      return outcome;
    }));
  }
}

VolumeSums score(Volume volume, Predictor& predictor, const Config& config) {
  if (config.head() == Head::softmax) use_classes(volume, config.data.classes);
  VolumeSums sums(volume, config.head());
  const Planes planes = predictor.predict(volume);
  switch (config.head()) {
    case Head::softmax: add_classes(sums, planes, volume, config.data); break;
    case Head::sigmoid: add_labels(sums, planes, volume); break;
    case Head::linear: sums.tallies = tally_errors(planes, volume); break;
  }
  return sums;
}

}  // namespace

Evaluation evaluate(const ModelRequest& request) {
  const std::vector<Model> models = load_models(request);
  const Config& config = models.front().config;
  const CheckedFiles files = check_files(request.files, models.front(), true);
  const Device device(request.device);
  Predictor predictor(models, request, device, files.extents, std::ranges::max(files.volume_bytes));

  Progress progress;
  double voxels = 0;
  std::vector<VolumeSums> sums;
  for (size_t i = 0; i < files.paths.size(); ++i) {
    const VolumeSource source(files.paths[i], config, true);
    for (int index = 0; index < source.volumes(); ++index) {
      sums.push_back(score(read_volume(source, index), predictor, config));
    }
    voxels += static_cast<double>(voxel_count(source.extent()) * source.volumes());
    progress.show_files(i + 1, files.paths.size(), voxels);
  }
  return evaluation_of(sums, config);
}

}  // namespace ag
