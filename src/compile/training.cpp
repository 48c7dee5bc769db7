#include "compile/training.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compile/loading.h"
#include "compile/muon.h"

namespace ag {

namespace {

Loss add_loss(Plan& plan, const Config& config, const Tensor& output, const Tensor& target,
              const std::vector<double>& target_offset) {
  const TrainConfig& train = config.train;
  Workspace& workspace = plan.runtime().workspace();
  Loss loss{.grid = plan.grid(),
            .kind = train.loss,
            .output = output,
            .target = target,
            .focal_gamma = static_cast<float>(train.focal_gamma),
            .huber_delta = static_cast<float>(train.huber_delta),
            .sums = workspace.keep<double>(Loss::kSums)};
  const auto on_device = [&](const std::vector<double>& given) -> const float* {
    return given.empty() ? nullptr
                         : workspace.keep_copy<float>(std::vector<float>(given.begin(), given.end()));
  };
  loss.class_weights = on_device(train.class_weights.values);
  loss.dice_prior = on_device(train.dice_prior);
  loss.target_offset = on_device(target_offset);
  if (traits_of(train.loss).has_dice_term) {
    const SumDice dice{plan.grid(), output, target, loss.class_weights,
                       workspace.keep<double>(1 + output.channels * SumDice::kSums)};
    plan.add(dice);
    loss.dice_sums = dice.sums;
    loss.background = config.data.background_index();
  }
  plan.add(loss);
  return loss;
}

}  // namespace

Training::Training(Runtime& runtime, const Capacity& capacity, const Config& config,
                   const std::vector<double>& target_offset, int stacked)
    : runtime_(runtime), step_(runtime.workspace().keep<Step>(1)) {
  const TrainConfig& train = config.train;
  Workspace& workspace = runtime.workspace();
  const bool unrolls = train.unrolled_steps() > 1;
  Plan plan(runtime, capacity, runtime.weights(),
            unrolls ? Purpose::training_with_input_gradients : Purpose::training);
  const int targets = target_channels(head_of(train.loss), runtime.network().outputs());
  const auto [input, target] =
      stacked > 1 ? add_crop(plan, targets) : add_augmented_crop(plan, train, targets);
  const Loss loss = add_loss(plan, config, plan.forward({input}).front().values, target, target_offset);
  if (unrolls) {
    const int64_t values = padded_count(capacity.finest()) * loss.output.pitch;
    later_gradient_ = {workspace.keep<float>(values), loss.output.channels, loss.output.pitch};
    plan.add_over_parameters(AddGradients{values, later_gradient_, loss.output});
  }
  accumulate_ = {.sample = runtime.sample(),
                 .parameters = padded_count(runtime.network().parameter_count()),
                 .batch = train.batch_size() * train.unrolled_steps() / stacked,
                 .loss_sums = loss.sums,
                 .takes_root = train.loss == LossKind::relative_l2,
                 .sample_gradient = runtime.keep_parameters(),
                 .gradient = runtime.keep_parameters(),
                 .loss = workspace.keep<double>(1),
                 .sums = workspace.keep<double>(1)};
  const std::vector<Tensor> by_inputs = plan.backward({loss.output}, accumulate_.sample_gradient);
  plan.add_over_parameters(accumulate_);
  if (unrolls) {
    output_gradient_ = loss.output;
    input_gradient_ = plan.tensor(input.channels);
    plan.add(Cast{plan.grid(), by_inputs.front(), input_gradient_});
  }
  gradient_program_ = plan.compile({&input_gradient_, &output_gradient_});

  update_ = {.step = step_,
             .rule = {.optimizer = train.optimizer,
                      .momentum = static_cast<float>(train.momentum),
                      .weight_decay = static_cast<float>(train.weight_decay),
                      .clip = static_cast<float>(train.clip)},
             .parameters = accumulate_.parameters,
             .loss = accumulate_.loss,
             .squared_norm = accumulate_.sums,
             .gradient = accumulate_.gradient,
             .weights = runtime.weights(),
             .last_good = runtime.keep_parameters(),
             .first_moment = runtime.keep_parameters(),
             .second_moment = runtime.keep_parameters(),
             .average = train.average_weights ? runtime.keep_parameters() : Tensor{},
             .history = workspace.keep<double>(kLossHistory)};
  OperationList updating(runtime, capacity);
  if (train.optimizer == Optimizer::muon) update_.orthogonal = add_muon(updating, update_);
  updating.add_over_parameters(update_);
  update_program_ = updating.compile();
}

void Training::start(std::span<const float> parameters) {
  for (const Tensor& copy : {update_.weights, update_.last_good, model_weights()}) {
    runtime_.write(copy, parameters);
  }
}

std::array<Tensor, Training::kStateArrays> Training::state_tensors() const {
  return {update_.weights, update_.last_good, update_.first_moment, update_.second_moment, update_.average};
}

Training::State Training::state() const {
  State state;
  std::ranges::transform(state_tensors(), state.begin(), [&](const Tensor& tensor) {
    return tensor ? runtime_.read(tensor) : std::vector<float>();
  });
  return state;
}

void Training::resume(const State& state, int64_t steps) {
  for (size_t i = 0; const Tensor& tensor : state_tensors()) {
    if (const std::vector<float>& values = state.at(i++); tensor) runtime_.write(tensor, values);
  }
  steps_ = reported_steps_ = steps;
}

void Training::combine(const std::function<void(std::span<float>)>& sum) {
  std::vector<float> values = runtime_.read(update_.gradient);
  values.push_back(static_cast<float>(runtime_.download(update_.loss, 1).front()));
  sum(values);
  const double loss = values.back();
  values.pop_back();
  const double squared_norm = std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                                                    [](double value) { return value * value; });
  runtime_.write(update_.gradient, values);
  runtime_.backend().upload(accumulate_.loss, &loss, sizeof loss);
  runtime_.backend().upload(accumulate_.sums, &squared_norm, sizeof squared_norm);
}

void Training::add_sample(const Sample& sample) {
  runtime_.set_sample(sample);
  gradient_program_();
}

Training::SampleGradients Training::add_sample(const Sample& sample, std::vector<float> later_gradient) {
  later_gradient.resize(sample.grid().padded_voxels() * later_gradient_.pitch);
  runtime_.backend().upload(later_gradient_.data, later_gradient.data(),
                            std::span(later_gradient).size_bytes());
  add_sample(sample);
  const auto download = [&](const Tensor& tensor) {
    return runtime_.download(tensor.floats(), sample.grid().voxels() * tensor.pitch);
  };
  return {download(input_gradient_), download(output_gradient_)};
}

void Training::update(double learning_rate) {
  const auto number = static_cast<double>(++steps_);
  // The average looks back over about a tenth of the steps so far, so it needs no setting for a run's length.
  const Step step{.number = steps_,
                  .learning_rate = static_cast<float>(learning_rate),
                  .first_correction = static_cast<float>(1 - std::pow(kAdamBeta1, number)),
                  .second_correction = static_cast<float>(1 - std::pow(kAdamBeta2, number)),
                  .average_share = static_cast<float>(10 / (number + 9))};
  runtime_.backend().upload(step_, &step, sizeof step);
  update_program_();
}

bool Training::loss_is_finite() const { return std::isfinite(runtime_.download(update_.loss, 1).front()); }

std::vector<double> Training::take_losses() {
  const std::vector<double> history = runtime_.download(update_.history, kLossHistory);
  std::vector<double> losses;
  while (reported_steps_ < steps_) losses.push_back(history[++reported_steps_ % kLossHistory]);
  return losses;
}

}  // namespace ag
