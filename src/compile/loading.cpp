#include "compile/loading.h"

namespace ag {
namespace {

// Returns the tensors for an operation to fill, and its mask.
std::pair<LoadedSample, uint8_t*> sample_arrays(Plan& plan, int target_channels) {
  auto* mask = plan.array<uint8_t>(plan.capacity(GridId::finest));
  plan.geometry().set_mask(mask);
  return {{plan.hidden_tensor(plan.runtime().network().inputs()),
           target_channels > 0 ? plan.tensor(target_channels) : Tensor{}},
          mask};
}

LoadedSample add_resampling(Plan& plan, int target_channels, bool target_is_labels) {
  const auto [loaded, mask] = sample_arrays(plan, target_channels);
  plan.add(
      Resample{plan.runtime().sample(), plan.grid(), loaded.input, loaded.target, target_is_labels, mask});
  return loaded;
}

void add_perturbation(Plan& plan, const Tensor& input, bool blurs) {
  const Sample* sample = plan.runtime().sample();
  const Tensor blurred = blurs ? plan.hidden_tensor(input.channels) : Tensor{};
  if (blurs) plan.add(Blur{sample, plan.grid(), plan.geometry().links(GridId::finest, 1), input, blurred});
  plan.add(Perturb{sample, plan.grid(), input, blurred});
}

}  // namespace

LoadedSample add_crop(Plan& plan, int target_channels) {
  const auto [loaded, mask] = sample_arrays(plan, target_channels);
  plan.add(Crop{plan.runtime().sample(), loaded.input, loaded.target, mask});
  return loaded;
}

LoadedSample add_augmented_crop(Plan& plan, const TrainConfig& config, int target_channels) {
  const LoadedSample loaded =
      config.warps() ? add_resampling(plan, target_channels, head_of(config.loss) != Head::linear)
                     : add_crop(plan, target_channels);
  if (config.perturbs()) add_perturbation(plan, loaded.input, config.augments(Augment::blur));
  return loaded;
}

}  // namespace ag
