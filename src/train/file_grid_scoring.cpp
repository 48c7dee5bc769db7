#include "train/file_grid_scoring.h"

#include "data/tiles.h"

namespace ag {
namespace {

// A box may have hundreds of times the voxels of the model's tile, so it is scored in pieces.
int64_t scored_piece_voxels(const Model& model) {
  constexpr int64_t kPieceBytes = 8 << 20;
  return std::max<int64_t>(kPieceBytes / (model.voxel_bytes() + sizeof(float) * model.outputs), 1);
}

void add_classes(Tallies& tallies, std::span<const int16_t> labels, const Block& truth, int classes) {
  for (size_t v = 0; v < labels.size(); ++v) {
    if (const float index = truth.target.values[v]; !std::isnan(index))
      tallies[static_cast<int64_t>(index) * classes + labels[v]] += 1;
  }
}

void add_channels(Tallies& tallies, std::span<const float> planes, const Block& truth, Head head) {
  for (int c = 0; c < truth.target.count; ++c) {
    for (int64_t v = 0; v < truth.voxels(); ++v) {
      const float target = truth.target.at(v)[c];
      const float output = planes[c * truth.voxels() + v];
      if (std::isnan(target)) continue;
      if (head == Head::sigmoid) {
        tallies[TallyLabels::cell(c, target == 1, output > 0.5F)] += 1;
        continue;
      }
      const double error = output - target;
      tallies[c * SumErrors::kSums + SumErrors::squared] += error * error;
      tallies[c * SumErrors::kSums + SumErrors::absolute] += std::abs(error);
    }
  }
}

// As `predict` finds objects from them.
std::vector<int16_t> object_classes(std::span<const float> planes, const Block& block) {
  std::vector<int16_t> classes = sure_interiors_and_rims(planes);
  for (size_t v = 0; v < block.mask.size(); ++v) classes[v] = block.mask[v] != 0 ? classes[v] : kUnknown;
  return classes;
}

}  // namespace

ValidationProgram::ValidationProgram(Runtime& runtime, const Capacity& capacity, Head head,
                                     const Tensor& weights, bool gives_outputs, const Tensor& coarse)
    : scoring(runtime, capacity, head, weights, coarse) {
  if (gives_outputs) prediction.emplace(runtime, capacity, Prediction::Form{.head = head}, coarse, weights);
}

std::vector<float> ValidationProgram::outputs_of(const Tile& tile, const Block& window, int channels,
                                                 Feeder& feeder) {
  const Box computed = prediction->run(feeder.sample(window, {}, tile));
  const Extent& extent = tile.kept.extent;
  std::vector<uint8_t> mask(window.mask.empty() ? 0 : voxel_count(extent));
  if (!mask.empty()) copy_box(window.mask.data(), window.extent, tile.kept, mask.data(), extent, {}, 1);
  std::vector<float> planes(channels * voxel_count(extent));
  for (int c = 0; c < channels; ++c) {
    float* plane = &planes[c * voxel_count(extent)];
    copy_box(prediction->plane(c).data(), computed.extent, within(tile.kept, computed), plane, extent, {}, 1);
    for (size_t v = 0; v < mask.size(); ++v) plane[v] = mask[v] != 0 ? plane[v] : NAN;
  }
  return planes;
}

Tallies tally_on_file_grid(const Model& model, const Volume& volume, const Box& box,
                           const OutputsOnFile::Compute& compute, std::vector<PackedRuns>* labels) {
  const Head head = model.config->head();
  const OutputsOnFile outputs(volume.resampling.value_or(Resampling{volume.extent, volume.extent}), box,
                              model.outputs, compute);
  const Partition pieces{box.extent, patch_within({&box.extent, 1}, scored_piece_voxels(model))};
  Tallies tallies(tally_count(head, model.outputs));
  Block truth;
  std::vector<float> planes;
  for (int64_t i = 0; i < pieces.count(); ++i) {
    const Box piece = moved(pieces.at(i), box.origin);
    model.read_on_file_grid(volume, volume.scaling, piece, Parts::target, truth);
    planes.resize(model.outputs * truth.voxels());
    outputs.fill(piece, planes);
    if (head != Head::softmax) {
      add_channels(tallies, planes, truth, head);
      continue;
    }
    std::vector<int16_t> likeliest(truth.voxels());
    label_likeliest(planes, likeliest);
    add_classes(tallies, likeliest, truth, model.outputs);
    if (!labels) continue;
    const DataConfig& data = model.config->data;
    labels->emplace_back(find_runs(data.finds_objects() ? object_classes(planes, truth) : likeliest, piece,
                                   data.background_index()),
                         piece);
  }
  return tallies;
}

size_t file_grid_scoring_bytes(const Model& model, int64_t window_voxels) {
  const size_t output_bytes = sizeof(float) * model.outputs;
  return window_voxels * (2 * output_bytes + resampling_bytes(model.inputs, 0)) +
         scored_piece_voxels(model) * (2 * model.voxel_bytes() + output_bytes);
}

}  // namespace ag
