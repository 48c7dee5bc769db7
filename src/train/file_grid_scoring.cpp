#include "train/file_grid_scoring.h"

#include "data/tiles.h"
#include "kernels/math/crop.h"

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

void add_flags(Tallies& tallies, std::span<const float> planes, const Block& truth) {
  for (int c = 0; c < truth.target.count; ++c) {
    for (int64_t v = 0; v < truth.voxels(); ++v) {
      if (const float target = truth.target.at(v)[c]; !std::isnan(target))
        tallies[TallyLabels::cell(c, target == 1, planes[c * truth.voxels() + v] > 0.5F)] += 1;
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

void add_errors(Tallies& tallies, const Model& model, const Scaling& scaling, const Block& block,
                const Box& box, std::span<const float> planes) {
  const Coding coding = model.coding();
  const bool decodes = coding.changes_predictions();
  for (int c = 0; c < model.outputs; ++c) {
    const float* output = &planes[c * voxel_count(box.extent)];
    double squared = 0;
    double absolute = 0;
    for (int64_t row = 0; row < int64_t{box.extent[0]} * box.extent[1]; ++row) {
      const int64_t first =
          math::flat_index(block.extent, box.origin[0] + static_cast<int>(row / box.extent[1]),
                           box.origin[1] + static_cast<int>(row % box.extent[1]), box.origin[2]);
      for (int64_t v = first; v < first + box.extent[2]; ++v, ++output) {
        const float target = block.target.at(v)[c];
        if (std::isnan(target)) continue;
        const auto [truth, predicted] = decodes ? model.decode(coding, scaling, block, v, c, *output)
                                                : Model::TruthAndPrediction{target, *output};
        squared += (predicted - truth) * (predicted - truth);
        absolute += std::abs(predicted - truth);
      }
    }
    tallies[c * SumErrors::kSums + SumErrors::squared] += squared;
    tallies[c * SumErrors::kSums + SumErrors::absolute] += absolute;
  }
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
    if (head == Head::linear)
      add_errors(tallies, model, volume.scaling, truth, {.extent = piece.extent}, planes);
    if (head == Head::sigmoid) add_flags(tallies, planes, truth);
    if (head != Head::softmax) continue;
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
