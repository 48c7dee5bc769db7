// Validation of resampled volumes. They are scored on their files' grids, as `evaluate` scores them, so that
// runs with different values of model.spacing can be compared.
#pragma once

#include "compile/inference.h"
#include "data/packed_runs.h"
#include "data/resampling.h"
#include "device/feeder.h"
#include "model/model_file.h"

namespace ag {

// What validation runs on a tile. The two programs share their memory.
struct ValidationProgram {
  // `coarse` is as for a Prediction.
  ValidationProgram(Runtime& runtime, const Capacity& capacity, Head head, const Tensor& weights,
                    bool gives_outputs, const Tensor& coarse = {});

  // For the kept part of the tile, as OutputsOnFile takes them. `window` is the tile's input.
  std::vector<float> outputs_of(const Tile& tile, const Block& window, int channels, Feeder& feeder);

  Scoring scoring;
  std::optional<Prediction> prediction;  // if it gives outputs
};

// Of a box of the file's grid, against the volume's target there. If `labels` is not null, the predicted ones
// are added to it.
Tallies tally_on_file_grid(const Model& model, const Volume& volume, const Box& box,
                           const OutputsOnFile::Compute& compute, std::vector<PackedRuns>* labels);

// Adds the errors of a regression over a box of a block, whose outputs those are. They are in the file's
// units if the model's Coding changes its predictions, and else in the network's, as the device's are.
void add_errors(Tallies& tallies, const Model& model, const Scaling& scaling, const Block& block,
                const Box& box, std::span<const float> planes);

// The host memory that this takes, with windows of up to so many voxels.
size_t file_grid_scoring_bytes(const Model& model, int64_t window_voxels);

}  // namespace ag
