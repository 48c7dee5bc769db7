#include "model/inference.h"

#include "model/plan.h"

namespace ag {
namespace {

template <class T>
void add_to(std::vector<T>& sums, const std::vector<T>& terms) {
  sums.resize(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) sums[i] += terms[i];
}

}  // namespace

Prediction::Prediction(Runtime& runtime, int64_t capacity, Task task) : runtime_(runtime) {
  Plan plan(runtime, capacity, runtime.weights());
  plan.crop(0);
  decode_ = {.grid = plan.grid(), .softmax = task == Task::classify, .output = plan.forward(false)};
  decode_.planes = runtime.workspace().take_tensor(padded_count(capacity) * decode_.output.channels, 1);
  if (task == Task::classify) decode_.labels = plan.take(1);
  plan.add(decode_);
  program_ = plan.compile();
}

void Prediction::run(const Sample& sample) {
  runtime_.set_sample(sample);
  program_();
  voxels_ = sample.grid.voxels();
}

void Prediction::read_channel(int channel, std::span<float> values) const {
  runtime_.backend().download(values.data(), decode_.planes.floats() + channel * padded_count(voxels_),
                              values.size_bytes());
}

void Prediction::read_classes(std::span<float> indices) const {
  runtime_.backend().download(indices.data(), decode_.labels.data, indices.size_bytes());
}

Tallies& Tallies::operator+=(const Tallies& other) {
  add_to(confusion, other.confusion);
  add_to(errors, other.errors);
  return *this;
}

Scoring::Scoring(Runtime& runtime, int64_t capacity, Task task, const Tensor& weights) : runtime_(runtime) {
  const int outputs = runtime.network().outputs();
  Plan plan(runtime, capacity, weights);
  const Tensor target = plan.crop(task == Task::classify ? 1 : outputs);
  const Tensor output = plan.forward(false);
  if (task == Task::classify) {
    const Tensor labels = plan.take(1);
    confusion_ = runtime.workspace().keep<uint64_t>(int64_t{outputs} * outputs);
    plan.add(Decode{.grid = plan.grid(), .output = output, .labels = labels});
    plan.add(Tally{
        .grid = plan.grid(), .classes = outputs, .labels = labels, .target = target, .counts = confusion_});
  } else {
    errors_ = runtime.workspace().keep<double>(int64_t{outputs} * SumErrors::kSums);
    plan.add(SumErrors{.grid = plan.grid(), .output = output, .target = target, .sums = errors_});
  }
  program_ = plan.compile();
}

Tallies Scoring::run(const Sample& sample) {
  runtime_.set_sample(sample);
  program_();
  const int64_t outputs = runtime_.network().outputs();
  if (confusion_) return {.confusion = runtime_.download(confusion_, outputs * outputs)};
  return {.errors = runtime_.download(errors_, outputs * SumErrors::kSums)};
}

}  // namespace ag
