#include "config/defaults.h"

#include "config/decoder.h"

namespace ag {
namespace {

Config defaults_for(const Config& given, const Document& document) {
  constexpr int64_t kDefaultSteps = 1000;
  const bool classify = given.data.task == Task::classify;
  Config config;
  TrainConfig& train = config.train;
  train.loss = classify ? LossKind::cross_entropy : LossKind::mse;
  if (!given.train.max_seconds) train.steps = kDefaultSteps;
  // The gcn trains as it would in a graph library: nothing is added unasked.
  if (document.find("model.architecture") && given.model.architecture == Architecture::gcn) return config;

  config.model = {.architecture = Architecture::multigrid,
                  .channels = {16, 32, 64},
                  .weights = Weights::direction,
                  .self = SelfTerm::root,
                  .norm = Norm::none};
  train.optimizer = document.find("train.optimizer") ? given.train.optimizer : Optimizer::muon;
  if (train.optimizer != Optimizer::muon) train.learning_rate = 5e-3;
  if (train.optimizer == Optimizer::muon || train.optimizer == Optimizer::adamw) train.weight_decay = 0.1;
  train.schedule = Schedule::polynomial;
  train.clip = 1;
  train.average_weights = true;
  if (classify) {
    train.loss = LossKind::cross_entropy_dice;
    train.foreground = kUsualForeground;
    train.augment = {Augment::shift, Augment::gain, Augment::gamma, Augment::noise};
  }
  return config;
}

}  // namespace

Config decode_config(const Document& document) {
  // The first reading tells which defaults apply.
  Config given;
  for_each_key(given, DecodeGiven{document});
  Config config = defaults_for(given, document);
  for_each_key(config, DecodeGiven{document});
  return config;
}

}  // namespace ag
