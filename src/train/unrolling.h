// train.unroll: a sample is several forecasts in a row, each fed with the one before, and the gradient runs
// back through all of them.
//
// A predicted state is the true one plus an error, and both the encoding and the scaling of a block are
// linear in that. So each step is the block that one-step training would see, with the earlier steps' errors
// added. The steps run forward once to find those, and then from the last to the first, so the device holds
// one at a time.
#pragma once

#include "compile/inference.h"
#include "compile/training.h"
#include "data/sampler.h"
#include "device/feeder.h"
#include "model/model_file.h"

namespace ag {

class Unrolling {
 public:
  using Read = std::function<void(const Volume&, Block&)>;

  // The model and the volumes must outlive it. Refuses if no volume has one after it.
  Unrolling(const Model& model, std::span<const Volume> volumes, Runtime& runtime, const Capacity& capacity);

  static size_t host_bytes(const Model& model, int64_t patch_voxels);

  // Adds the draw's steps to the batch, as far as its series goes on. Returns their voxels.
  int64_t add_samples(const Sampler::Draw& draw, bool opens_batch, const Read& read, Feeder& feeder,
                      Training& training);

 private:
  // In the input of some step, a channel has `factor` times the error that an earlier step made in an output.
  struct Link {
    int input;
    int output;
    int earlier;
    float factor;
  };

  bool has_successor(size_t volume) const;
  std::vector<Link> links_of(int step, const Scaling& scaling) const;
  void add_errors(int step, const Scaling& scaling);
  void find_errors(int step, const Sample& sample);
  void pass_back(int step, const Scaling& scaling, const Training::SampleGradients& gradients);

  const Model& model_;
  Coding coding_;
  std::span<const Volume> volumes_;
  int lead_;
  Prediction prediction_;
  std::vector<Block> blocks_;

  // For each step, laid out as its target: its errors, and the gradient by those of the later steps' losses.
  std::vector<std::vector<float>> errors_;
  std::vector<std::vector<float>> gradients_;
};

}  // namespace ag
