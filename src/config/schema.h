// Every config key, once: its name, its place in Config and the numbers that it accepts. Reading, writing and
// the search for a misspelt name all walk this list.
#pragma once

#include <limits>

#include "base/limits.h"
#include "config/config.h"

namespace ag {

struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool excludes_low = false;
  bool excludes_high = false;
};

template <class AnyConfig, class Visitor>
void for_each_key(AnyConfig& config, const Visitor& key) {
  constexpr Bounds kAny;
  constexpr Bounds kPositive{.low = 0, .excludes_low = true};
  constexpr Bounds kNotNegative{.low = 0};
  constexpr Bounds kFraction{.low = 0, .high = 1, .excludes_high = true};
  constexpr Bounds kLength{1, kLongestAxis};

  auto& data = config.data;
  key("data.task", data.task, kAny);
  key("data.train", data.train, kAny);
  key("data.validation", data.validation, kAny);
  key("data.validation_fraction", data.validation_fraction, kFraction);
  key("data.input", data.input, kAny);
  key("data.channel_names", data.channel_names, kAny);
  key("data.target", data.target, kAny);
  key("data.validation_target", data.validation_target, kAny);
  key("data.mask", data.mask, kAny);
  key("data.pair_by_index", data.pair_by_index, kAny);
  key("data.axes", data.axes, kAny);
  key("data.direction", data.direction, kAny);
  key("data.orientation", data.orientation, kAny);
  key("data.lead", data.lead, Bounds{0, kLongestAxis});
  key("data.history", data.history, Bounds{0, kLongestAxis});
  key("data.scalars", data.scalars, kAny);
  key("data.clock", data.clock, kAny);
  key("data.differences", data.differences, kAny);
  key("data.spacing", data.spacing, kPositive);
  key("data.classes", data.classes, kAny);
  key("data.class_names", data.class_names, kAny);
  key("data.regions", data.regions, kAny);
  key("data.background", data.background, kAny);
  key("data.ignore_label", data.ignore_label, kAny);
  key("data.target_transform", data.target_transform, kAny);
  key("data.rim", data.rim, Bounds{1, 8});
  key("data.normalize", data.normalize, kAny);
  key("data.normalize_target", data.normalize_target, kAny);

  auto& model = config.model;
  key("model.architecture", model.architecture, kAny);
  key("model.channels", model.channels, Bounds{1, kMostChannels});
  key("model.depth", model.depth, Bounds{1, 32});
  key("model.cycles", model.cycles, Bounds{1, 8});
  key("model.spacing", model.spacing, kPositive);
  key("model.stage", model.stage, kAny);
  key("model.stem", model.stem, Bounds{1, 2});
  key("model.coarsening", model.coarsening, Bounds{1, 2});
  key("model.taps", model.taps, kAny);
  key("model.weights", model.weights, kAny);
  key("model.self", model.self, kAny);
  key("model.norm", model.norm, kAny);
  key("model.boundary", model.boundary, kAny);
  key("model.activation", model.activation, kAny);
  key("model.dilation", model.dilation, Bounds{1, kMostDilation});
  key("model.residual", model.residual, kAny);
  key("model.bias", model.bias, kAny);
  key("model.dropout", model.dropout, kFraction);

  auto& train = config.train;
  key("train.steps", train.steps, Bounds{0, 1e12});
  key("train.max_seconds", train.max_seconds, kPositive);
  key("train.patch", train.patch, kLength);
  key("train.foreground", train.foreground, Bounds{0, 1});
  key("train.batch", train.batch, Bounds{1, 65536});
  key("train.unroll", train.unroll, Bounds{1, 256});
  key("train.loss", train.loss, kAny);
  key("train.class_weights", train.class_weights, kNotNegative);
  key("train.dice_prior", train.dice_prior, Bounds{0, 1e12});
  key("train.focal_gamma", train.focal_gamma, Bounds{0, 10});
  key("train.huber_delta", train.huber_delta, kPositive);
  key("train.optimizer", train.optimizer, kAny);
  key("train.learning_rate", train.learning_rate, kNotNegative);
  key("train.momentum", train.momentum, kFraction);
  key("train.weight_decay", train.weight_decay, kNotNegative);
  key("train.clip", train.clip, kNotNegative);
  key("train.schedule", train.schedule, kAny);
  key("train.augment", train.augment, kAny);
  key("train.rotation", train.rotation, Bounds{0, 180});
  key("train.zoom", train.zoom, Bounds{1, 2});
  key("train.warp_chance", train.warp_chance, Bounds{0, 1});
  key("train.warp_until", train.warp_until, Bounds{0, 1});
  key("train.average_weights", train.average_weights, kAny);
  key("train.validate_every", train.validate_every, Bounds{1, 1e12});
  key("train.patience", train.patience, Bounds{1, 1e12});
  key("train.checkpoint_every", train.checkpoint_every, Bounds{1, 1e12});
  key("train.seed", train.seed, kNotNegative);
  key("train.start_from", train.start_from, kAny);
  key("train.precision", train.precision, kAny);

  key("predict.clean_up", config.clean_up, Bounds{0, 1});
  key("predict.smallest_object", config.smallest_object, Bounds{0, 1e12});
  key("predict.non_negative", config.non_negative, Bounds{0, kMostChannels - 1});

  key("tune.order", model.order, kAny);
  key("tune.tile", config.tile, kLength);
}

// Beside these, [sweep] may hold any key above.
template <class AnySweep, class Visitor>
void for_each_sweep_key(AnySweep& sweep, const Visitor& key) {
  key("sweep.samples", sweep.samples, Bounds{1, INT32_MAX});
  key("sweep.sample_seed", sweep.sample_seed, Bounds{.low = 0});
  key("sweep.seeds", sweep.seeds, Bounds{.low = 0});
  key("sweep.folds", sweep.folds, Bounds{2, INT32_MAX});
  key("sweep.metric", sweep.metric, Bounds{});
}

}  // namespace ag
