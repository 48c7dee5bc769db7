#include "train/unrolling.h"

#include "base/error.h"
#include "kernels/math/random.h"

namespace ag {

Unrolling::Unrolling(const Model& model, std::span<const Volume> volumes, Runtime& runtime,
                     const Capacity& capacity)
    : model_(model),
      coding_(model.coding()),
      volumes_(volumes),
      lead_(model.config->data.lead),
      prediction_(runtime, capacity, {Head::linear}),
      blocks_(model.config->train.unrolled_steps()),
      errors_(blocks_.size()),
      gradients_(blocks_.size()) {
  for (size_t i = 0; i < volumes.size(); ++i) {
    if (has_successor(i)) return;
  }
  refuse("train.unroll: no series to train on is long enough for two forecasts in a row");
}

size_t Unrolling::host_bytes(const Model& model, int64_t patch_voxels) {
  const int steps = model.config->train.unrolled_steps();
  return steps == 1 ? 0 : (2 * steps + 1) * model.voxel_bytes() * patch_voxels;
}

bool Unrolling::has_successor(size_t volume) const {
  if (volume + lead_ >= volumes_.size()) return false;
  const Volume& own = volumes_[volume];
  const Volume& next = volumes_[volume + lead_];
  // Nothing is counted where a gap in time comes before the target.
  return own.survey.counted > 0 && next.file == own.file && next.sample == own.sample &&
         next.frame == own.frame + lead_;
}

std::vector<Unrolling::Link> Unrolling::links_of(int step, const Scaling& scaling) const {
  std::vector<Link> links;
  for (int c = 0; c < std::ssize(model_.lagged_channels); ++c) {
    const auto [lag, present, output] = model_.lagged_channels[c];
    if (output == InputChannel::kNone) continue;
    const auto factor =
        static_cast<float>(model_.normalization.target.scale_of(output) / scaling.scale_of(c));
    if (lag < step * lead_) links.push_back({c, output, step - 1 - lag / lead_, factor});
    if (step > 0 && coding_.subtrahend_of(c) != InputChannel::kNone)
      links.push_back({c, output, step - 1, -factor});
  }
  return links;
}

void Unrolling::add_errors(int step, const Scaling& scaling) {
  Block& block = blocks_[step];
  const int pitch = block.target.pitch;
  for (const auto [input, output, earlier, factor] : links_of(step, scaling)) {
    for (int64_t v = 0; v < block.voxels(); ++v) {
      if (block.exists(v)) block.input.at(v)[input] += factor * errors_[earlier][v * pitch + output];
    }
  }
  // A change is to be made from the predicted state, so it has to undo that state's error too.
  for (int c = 0; step > 0 && c < model_.outputs; ++c) {
    for (int64_t v = 0; coding_.base_of(c) != InputChannel::kNone && v < block.voxels(); ++v)
      block.target.at(v)[c] -= errors_[step - 1][v * pitch + c];
  }
}

// Where the truth is missing, so is the next step's input, and the error does not matter.
void Unrolling::find_errors(int step, const Sample& sample) {
  const Channels& target = blocks_[step].target;
  prediction_.run(sample);
  errors_[step].assign(target.values.size(), 0);
  for (int c = 0; c < model_.outputs; ++c) {
    const std::span<const float> plane = prediction_.plane(c);
    for (int64_t v = 0; v < std::ssize(plane); ++v) {
      if (const float truth = target.at(v)[c]; !std::isnan(truth))
        errors_[step][v * target.pitch + c] = plane[v] - truth;
    }
  }
}

// The adjoint of add_errors().
void Unrolling::pass_back(int step, const Scaling& scaling, const Training::SampleGradients& gradients) {
  const Block& block = blocks_[step];
  const int pitch = block.target.pitch;
  const auto add = [&](int earlier, int64_t v, int output, float gradient) {
    if (block.exists(v) && !std::isnan(blocks_[earlier].target.at(v)[output]))
      gradients_[earlier][v * pitch + output] += gradient;
  };
  for (const auto [input, output, earlier, factor] : links_of(step, scaling)) {
    for (int64_t v = 0; v < block.voxels(); ++v)
      add(earlier, v, output, factor * gradients.input[v * block.input.pitch + input]);
  }
  for (int c = 0; step > 0 && c < model_.outputs; ++c) {
    for (int64_t v = 0; coding_.base_of(c) != InputChannel::kNone && v < block.voxels(); ++v)
      add(step - 1, v, c, gradients.output[v * pitch + c]);
  }
}

int64_t Unrolling::add_samples(const Sampler::Draw& draw, bool opens_batch, const Read& read, Feeder& feeder,
                               Training& training) {
  const auto volume_of = [&](int step) -> const Volume& { return volumes_[draw.volume + step * lead_]; };
  const auto sample_of = [&](int step) { return feeder.sample(blocks_[step], {}, draw.patch); };
  int steps = 1;
  while (steps < std::ssize(blocks_) && has_successor(draw.volume + (steps - 1) * lead_)) ++steps;
  for (int step = 0; step < steps; ++step) {
    read(volume_of(step), blocks_[step]);
    add_errors(step, volume_of(step).scaling);
    if (step + 1 < steps) find_errors(step, sample_of(step));
    gradients_[step].assign(blocks_[step].target.values.size(), 0);
  }
  for (int step = steps; step-- > 0;) {
    Sample sample = sample_of(step);
    sample.random_key = math::derive_key(draw.random_key, step);
    sample.opens_batch = opens_batch && step + 1 == steps;
    pass_back(step, volume_of(step).scaling, training.add_sample(sample, gradients_[step]));
  }
  return steps * blocks_.front().voxels();
}

}  // namespace ag
