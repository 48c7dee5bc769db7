#include "model/training.h"

#include <algorithm>
#include <cmath>

#include "model/muon.h"
#include "model/plan.h"

namespace ag {

namespace {

Tensor add_loading(Plan& plan, const TrainConfig& config, int outputs) {
  const Head head = head_of(config.loss);
  const int channels = target_channels(head, outputs);
  const Tensor target = config.warps() ? plan.resample(channels, head != Head::linear) : plan.crop(channels);
  if (config.perturbs()) plan.perturb();
  return target;
}

Loss add_loss(Plan& plan, Runtime& runtime, const Config& config, const Tensor& output,
              const Tensor& target) {
  const TrainConfig& train = config.train;
  Workspace& workspace = runtime.workspace();
  Loss loss{.grid = plan.grid(),
            .kind = train.loss,
            .output = output,
            .target = target,
            .focal_gamma = static_cast<float>(train.focal_gamma),
            .huber_delta = static_cast<float>(train.huber_delta),
            .sums = workspace.keep<double>(Loss::kSums)};
  if (const std::vector<double>& given = train.class_weights.values; !given.empty()) {
    const Tensor weights{workspace.keep<float>(std::ssize(given))};
    runtime.write(weights, std::vector<float>(given.begin(), given.end()));
    loss.class_weights = weights.floats();
  }
  if (train.loss == LossKind::dice || train.loss == LossKind::cross_entropy_dice) {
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

Training::Training(Runtime& runtime, const Capacity& capacity, const Config& config)
    : runtime_(runtime), step_(runtime.workspace().keep<Step>(1)) {
  const TrainConfig& train = config.train;
  Workspace& workspace = runtime.workspace();
  Plan plan(runtime, capacity, runtime.weights());
  const Tensor target = add_loading(plan, train, runtime.network().outputs());
  const Loss loss = add_loss(plan, runtime, config, plan.forward(true), target);
  const Accumulate accumulate{.sample = runtime.sample(),
                              .parameters = padded_count(runtime.network().parameter_count()),
                              .batch = train.batch,
                              .loss_sums = loss.sums,
                              .sample_gradient = runtime.keep_parameters(),
                              .gradient = runtime.keep_parameters(),
                              .loss = workspace.keep<double>(1),
                              .sums = workspace.keep<double>(1)};
  plan.backward(loss.output, accumulate.sample_gradient);
  plan.add(accumulate);
  gradient_program_ = plan.compile();

  update_ = {.step = step_,
             .rule = {.optimizer = train.optimizer,
                      .momentum = static_cast<float>(train.momentum),
                      .weight_decay = static_cast<float>(train.weight_decay),
                      .clip = static_cast<float>(train.clip)},
             .parameters = accumulate.parameters,
             .loss = accumulate.loss,
             .squared_norm = accumulate.sums,
             .gradient = accumulate.gradient,
             .weights = runtime.weights(),
             .last_good = runtime.keep_parameters(),
             .first_moment = runtime.keep_parameters(),
             .second_moment = runtime.keep_parameters(),
             .average = train.average_weights ? runtime.keep_parameters() : Tensor{},
             .history = workspace.keep<double>(kLossHistory)};
  std::vector<Operation> updating;
  if (train.optimizer == Optimizer::muon) update_.orthogonal = add_muon(runtime, update_, updating);
  updating.emplace_back(update_);
  update_program_ = runtime.backend().compile(updating);
}

void Training::start(std::span<const float> parameters) {
  for (const Tensor& copy : {update_.weights, update_.last_good, model_weights()}) {
    runtime_.write(copy, parameters);
  }
}

void Training::add_sample(const Sample& sample) {
  runtime_.set_sample(sample);
  gradient_program_();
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
