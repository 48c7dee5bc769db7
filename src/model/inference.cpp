#include "model/inference.h"

#include "model/plan.h"

namespace ag {

Prediction::Prediction(Runtime& runtime, const Capacity& capacity, Head head) : runtime_(runtime) {
  Plan plan(runtime, capacity, runtime.weights());
  plan.crop(0);
  const Tensor output = plan.forward(false);
  planes_ = runtime.workspace().take_tensor(padded_count(capacity[0]) * output.channels, 1);
  plan.add(Decode{.grid = plan.grid(), .head = head, .output = output, .planes = planes_});
  program_ = plan.compile();
}

void Prediction::run(const Sample& sample) {
  runtime_.set_sample(sample);
  program_();
  voxels_ = sample.grid().voxels();
}

void Prediction::read_channel(int channel, std::span<float> values) const {
  runtime_.backend().download(values.data(), planes_.floats() + channel * padded_count(voxels_),
                              values.size_bytes());
}

void add_tallies(Tallies& sums, const Tallies& terms) {
  sums.resize(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) sums[i] += terms[i];
}

Scoring::Scoring(Runtime& runtime, const Capacity& capacity, Head head, const Tensor& weights)
    : runtime_(runtime) {
  const int outputs = runtime.network().outputs();
  Plan plan(runtime, capacity, weights);
  const Tensor target = plan.crop(target_channels(head, outputs));
  const Tensor output = plan.forward(false);
  if (head == Head::softmax) {
    const Tensor labels = plan.take(1);
    confusion_ = runtime.workspace().keep<uint64_t>(count_ = int64_t{outputs} * outputs);
    plan.add(Decode{.grid = plan.grid(), .output = output, .labels = labels});
    plan.add(Tally{
        .grid = plan.grid(), .classes = outputs, .labels = labels, .target = target, .counts = confusion_});
  } else if (head == Head::sigmoid) {
    sums_ = runtime.workspace().keep<double>(count_ = int64_t{outputs} * TallyLabels::kSums);
    plan.add(TallyLabels{plan.grid(), output, target, sums_});
  } else {
    sums_ = runtime.workspace().keep<double>(count_ = int64_t{outputs} * SumErrors::kSums);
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
