#include "model/inference.h"

#include "model/plan.h"

namespace ag {

Prediction::Prediction(Runtime& runtime, const Capacity& capacity, const Form& form) : runtime_(runtime) {
  Plan plan(runtime, capacity, runtime.weights(), form.trimmed);
  plan.crop(0);
  const Tensor output = plan.forward(false);
  last_grid_ = plan.grid_of(runtime.network().layers.back());
  if (form.planes)
    planes_ = runtime.workspace().take_tensor(padded_count(capacity[last_grid_]) * output.channels, 1);
  if (form.labels) labels_ = plan.take(1, Element::fp32, last_grid_);
  plan.add(Decode{plan.grid(last_grid_), form.head, output, planes_, labels_});
  program_ = plan.compile();
}

Box Prediction::run(const Sample& sample) {
  runtime_.set_sample(sample);
  program_();
  const Grid& last = runtime_.grid(last_grid_);
  voxels_ = last.voxels();
  return {last.origin, last.extent};
}

std::span<const float> Prediction::fetch(const float* values) {
  if (runtime_.backend().shares_host_memory()) return {values, values + voxels_};
  downloaded_.resize(voxels_);
  runtime_.backend().download(downloaded_.data(), values, sizeof(float) * voxels_);
  return downloaded_;
}

int64_t tally_count(Head head, int outputs) {
  if (head == Head::softmax) return int64_t{outputs} * outputs;
  return outputs * (head == Head::sigmoid ? int64_t{TallyLabels::kSums} : int64_t{SumErrors::kSums});
}

Scoring::Scoring(Runtime& runtime, const Capacity& capacity, Head head, const Tensor& weights)
    : runtime_(runtime), count_(tally_count(head, runtime.network().outputs())) {
  const int outputs = runtime.network().outputs();
  Plan plan(runtime, capacity, weights);
  const Tensor target = plan.crop(target_channels(head, outputs));
  const Tensor output = plan.forward(false);
  if (head == Head::softmax) {
    const Tensor labels = plan.take(1);
    confusion_ = runtime.workspace().keep<uint64_t>(count_);
    plan.add(Decode{.grid = plan.grid(), .output = output, .labels = labels});
    plan.add(Tally{
        .grid = plan.grid(), .classes = outputs, .labels = labels, .target = target, .counts = confusion_});
  } else if (head == Head::sigmoid) {
    sums_ = runtime.workspace().keep<double>(count_);
    plan.add(TallyLabels{plan.grid(), output, target, sums_});
  } else {
    sums_ = runtime.workspace().keep<double>(count_);
    plan.add(SumErrors{plan.grid(), output, target, sums_});
  }
  program_ = plan.compile();
}

Tallies Scoring::run(const Sample& sample) {
  runtime_.set_sample(sample);
  program_();
  if (sums_) return runtime_.download(sums_, count_);
  const std::vector<uint64_t> counts = runtime_.download(confusion_, count_);
  return {counts.begin(), counts.end()};
}

}  // namespace ag
