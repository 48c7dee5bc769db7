#include "experiment/init_sample.h"

#include "base/parallel.h"
#include "data/labels.h"
#include "data/tiles.h"

namespace ag {
namespace {

bool fit_within(std::span<const Volume> volumes, int64_t most_voxels) {
  double voxels = 0;
  for (const Volume& volume : volumes) voxels += static_cast<double>(volume.voxels());
  return voxels <= static_cast<double>(most_voxels);
}

// With fewer volumes than boxes, those of one volume lie along its diagonal.
std::vector<Volume> boxes_within(std::span<const Volume> volumes, int64_t most_voxels) {
  constexpr int64_t kBoxes = 64;
  const int64_t chosen = std::min(kBoxes, std::ssize(volumes));
  const int64_t each = kBoxes / chosen;
  std::vector<Volume> boxes;
  for (int64_t i = 0; i < chosen; ++i) {
    // Even strides through trajectories could meet the same step of each.
    const int64_t offset = volumes.back().sample > 0 ? i * (std::ssize(volumes) / chosen) / chosen : 0;
    const Volume& volume = volumes[i * std::ssize(volumes) / chosen + offset];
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

std::vector<Volume> parts_within(std::span<const Volume> volumes, int64_t most_voxels) {
  return fit_within(volumes, most_voxels) ? std::vector(volumes.begin(), volumes.end())
                                          : boxes_within(volumes, most_voxels);
}

void for_each_piece(Volume volume, const DataConfig& data,
                    const std::function<void(const StoredPiece&)>& body) {
  std::shared_ptr<const VolumeFile> file = volume.open();
  volume.open = [file] { return file; };
  int channels = 0;
  for (const Field& field : file->targets()) channels += field.channels();
  std::vector<double> values;
  const Pieces pieces(volume);
  for (int64_t group = 0; group < pieces.groups(); ++group) {
    pieces.read(group, Parts::input, [&](const Box& box, const Block& block) {
      values.resize(block.voxels() * channels);
      for (double* out = values.data(); const Field& field : file->targets()) {
        const Frame start = file->frame_of(volume.frame);
        field.read({start.sample, start.step + data.lead}, moved(box, volume.origin), out, channels);
        out += field.channels();
      }
      for (int64_t v = 0; v < block.voxels(); ++v) {
        if (!block.exists(v)) std::fill_n(values.begin() + v * channels, channels, NAN);
      }
      body({box, block, values, channels});
    });
  }
}

TargetSample sample_targets(std::span<const Volume> volumes, Head head, int64_t most_voxels) {
  TargetSample sample{.is_complete = fit_within(volumes, most_voxels)};
  const std::vector<Volume> parts = parts_within(volumes, most_voxels);
  std::vector<Survey> surveys(parts.size());
  parallel_for(std::ssize(parts), [&](int64_t i) { surveys[i] = survey_of(parts[i], {head, true}); });
  for (size_t i = 0; i < parts.size(); ++i) {
    const Survey& survey = surveys[i];
    sample.counted += survey.counted;
    for (const auto& [label, count] : survey.label_counts) {
      sample.label_counts[label] += count;
      sample.label_places.emplace(label, parts[i].target_place);
    }
    for (const Moments& channel : survey.target) sample.values += channel;
    require_few_labels(sample.label_counts.size(), parts[i].target_place);
  }
  return sample;
}

}  // namespace ag
