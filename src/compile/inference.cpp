#include "compile/inference.h"

#include "compile/loading.h"

namespace ag {
namespace {

Plan::Output add_network(Plan& plan, const Tensor& input, const Tensor& coarse) {
  return plan.forward(coarse ? std::vector{input, coarse} : std::vector{input}).front();
}

std::span<const float> on_host(Backend& backend, const float* values, int64_t count,
                               std::vector<float>& copy) {
  if (backend.shares_host_memory()) return {values, values + count};
  copy.resize(count);
  backend.download(copy.data(), values, sizeof(float) * count);
  return copy;
}

}  // namespace

Prediction::Prediction(Runtime& runtime, const Capacity& capacity, const Form& form, const Tensor& coarse,
                       const Tensor& weights)
    : runtime_(runtime) {
  Plan plan(runtime, capacity, weights ? weights : runtime.weights(),
            form.trimmed ? Purpose::trimmed_inference : Purpose::inference);
  const auto [values, grid] = add_network(plan, add_crop(plan, 0).input, coarse);
  Tensor output = values;
  last_grid_ = grid;
  if (form.planes) planes_ = {plan.array<float>(padded_count(capacity[grid]) * output.channels), 1, 1};
  if (form.labels) labels_ = plan.tensor(1, Element::fp32, grid);
  network_ = plan.compile({&output, &planes_, &labels_});
  const auto decoding = [&](const Tensor& planes) {
    const PlannedOperation decode{Decode{plan.grid(last_grid_), form.head, output, planes, labels_},
                                  last_grid_};
    return runtime.compile({&decode, 1});
  };
  decode_ = decoding(planes_);
  if (form.may_skip_planes) decode_labels_ = decoding({});
}

Box Prediction::run(const Sample& sample, bool skips_planes) {
  runtime_.set_sample(sample);
  network_();
  (skips_planes && decode_labels_ ? decode_labels_ : decode_)();
  const Grid& last = runtime_.grid(last_grid_);
  voxels_ = last.voxels();
  return {last.origin, last.extent};
}

std::span<const float> Prediction::fetch(const float* values) {
  return on_host(runtime_.backend(), values, voxels_, downloaded_);
}

int64_t tally_count(Head head, int outputs) {
  if (head == Head::softmax) return int64_t{outputs} * outputs;
  return outputs * (head == Head::sigmoid ? int64_t{TallyLabels::kSums} : int64_t{SumErrors::kSums});
}

Scoring::Scoring(Runtime& runtime, const Capacity& capacity, Head head, const Tensor& weights,
                 const Tensor& coarse)
    : runtime_(runtime), count_(tally_count(head, runtime.network().outputs())) {
  const int outputs = runtime.network().outputs();
  Plan plan(runtime, capacity, weights);
  const auto [input, target] = add_crop(plan, target_channels(head, outputs));
  const Tensor output = add_network(plan, input, coarse).values;
  if (head == Head::softmax) {
    labels_ = plan.tensor(1);
    confusion_ = runtime.workspace().keep<uint64_t>(count_);
    plan.add(Decode{.grid = plan.grid(), .output = output, .labels = labels_});
    plan.add(Tally{
        .grid = plan.grid(), .classes = outputs, .labels = labels_, .target = target, .counts = confusion_});
  } else if (head == Head::sigmoid) {
    sums_ = runtime.workspace().keep<double>(count_);
    plan.add(TallyLabels{plan.grid(), output, target, sums_});
  } else {
    sums_ = runtime.workspace().keep<double>(count_);
    plan.add(SumErrors{plan.grid(), output, target, sums_});
  }
  program_ = plan.compile({&labels_});
}

Tallies Scoring::run(const Sample& sample) {
  runtime_.set_sample(sample);
  program_();
  voxels_ = sample.grid().voxels();
  if (sums_) return runtime_.download(sums_, count_);
  const std::vector<uint64_t> counts = runtime_.download(confusion_, count_);
  return {counts.begin(), counts.end()};
}

std::span<const float> Scoring::labels() {
  return on_host(runtime_.backend(), labels_.floats(), voxels_, downloaded_);
}

}  // namespace ag
