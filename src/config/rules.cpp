#include "config/rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/limits.h"
#include "base/text.h"
#include "config/names.h"

namespace ag {
namespace {

constexpr int64_t kDefaultSteps = 1000;

class Rules {
 public:
  explicit Rules(const Document& document) : document_(document) {}

  bool given(const std::string& key) const { return document_.find(key) != nullptr; }

  void require(bool holds, const std::string& key, std::string_view problem) const {
    if (!holds) document_.blame(key, problem);
  }

  void no_effect(bool applies, const std::string& key, std::string_view reason) const {
    require(!applies, key, fmt::format("has no effect {}", reason));
  }

 private:
  const Document& document_;
};

template <class Range>
bool all_differ(const Range& values) {
  return std::set(values.begin(), values.end()).size() == values.size();
}

void check_overrides_of_model(const Document& document) {
  const std::vector<std::string> changeable{"data.input",        "data.target",    "data.mask",
                                            "data.axes",         "data.spacing",   "data.background",
                                            "data.ignore_label", "model.boundary", "train.precision"};
  for (const auto& [key, entry] : document.entries()) {
    if (entry.overridden && std::ranges::find(changeable, key) == changeable.end()) {
      document.blame(key, fmt::format("cannot be changed in a trained model; these keys can: {}",
                                      fmt::join(changeable, ", ")));
    }
  }
}

void check_labels(const DataConfig& data, const Rules& rules) {
  rules.no_effect(!data.normalize_target, "data.normalize_target", "when data.task is \"classify\"");
  rules.require(data.target.size() == 1, "data.target",
                "must be one dataset of labels when data.task is \"classify\"");
  rules.require(!data.background || data.background != data.ignore_label, "data.background",
                "cannot be data.ignore_label");
  if (data.classes.empty()) return;
  const auto listed = [&](int64_t label) {
    return std::ranges::find(data.classes, label) != data.classes.end();
  };
  rules.require(data.classes.size() >= 2 && data.classes.size() <= kMostClasses, "data.classes",
                fmt::format("must list from 2 to {} labels", kMostClasses));
  rules.require(all_differ(data.classes), "data.classes", "lists a label twice");
  rules.require(!data.background || listed(*data.background), "data.background",
                fmt::format("must be one of the classes: {}", fmt::join(data.classes, ", ")));
}

void check_data(const DataConfig& data, const Rules& rules) {
  const auto named = [](const std::vector<std::string>& names) {
    return !names.empty() && std::ranges::none_of(names, &std::string::empty);
  };
  rules.require(named(data.input), "data.input", "must name a dataset");
  rules.require(named(data.target), "data.target", "must name a dataset");
  rules.require(data.axes.find_first_not_of("czyx") == std::string::npos && all_differ(data.axes),
                "data.axes",
                "must be made of the letters c, z, y and x, each at most once, such as \"zyxc\"");
  if (data.task == Task::classify) return check_labels(data, rules);
  const char* reason = "when data.task is \"regress\"";
  rules.no_effect(!data.classes.empty(), "data.classes", reason);
  rules.no_effect(data.background.has_value(), "data.background", reason);
  rules.no_effect(data.ignore_label.has_value(), "data.ignore_label", reason);
}

void check_model(const ModelConfig& model, const Rules& rules) {
  rules.require(!rules.given("model.channels") || rules.given("model.architecture"), "model.channels",
                "needs model.architecture, which says what the widths mean");
  const size_t layers = model.channels.size() + 1;
  rules.require(layers <= kMostLayers, "model.channels",
                fmt::format("makes more than {} layers", kMostLayers));
  rules.require(
      model.dilation.size() == 1 || model.dilation.size() == layers, "model.dilation",
      fmt::format("must be one number, or one for each of the model's {}", count_of(layers, "layer")));
  const char* one_layer = "in a model of one layer (model.channels = [])";
  rules.no_effect(layers == 1 && model.activation != Activation::relu && model.activation != Activation::none,
                  "model.activation", one_layer);
  rules.no_effect(layers == 1 && model.dropout > 0, "model.dropout", one_layer);
  rules.no_effect(model.residual && std::ranges::adjacent_find(model.channels) == model.channels.end(),
                  "model.residual", "unless two neighbouring widths in model.channels are equal");
}

void check_train(Config& config, const Rules& rules) {
  TrainConfig& train = config.train;
  const LossKind natural = config.data.task == Task::classify ? LossKind::cross_entropy : LossKind::mse;
  if (!rules.given("train.loss")) train.loss = natural;
  if (!train.steps && !train.max_seconds) train.steps = kDefaultSteps;
  rules.require(
      train.loss == natural || !rules.given("data.task"), "train.loss",
      fmt::format(R"(must be "{}" when data.task is "{}")", name_of(natural), name_of(config.data.task)));
  rules.no_effect(train.momentum > 0 && train.optimizer != Optimizer::sgd, "train.momentum",
                  "unless train.optimizer is \"sgd\"");
  rules.no_effect(train.validate_every && config.data.validation.empty(), "train.validate_every",
                  "without data.validation");
}

}  // namespace

void apply_rules(Config& config, const Document& document, ConfigUse use) {
  const Rules rules(document);
  if (use == ConfigUse::apply) check_overrides_of_model(document);
  if (use == ConfigUse::train) {
    rules.require(rules.given("data.task"), "data.task", R"(is missing; set it to "classify" or "regress")");
    rules.require(!config.data.train.empty(), "data.train", "is missing; set it to a file, folder or glob");
  }
  check_data(config.data, rules);
  check_model(config.model, rules);
  check_train(config, rules);
}

}  // namespace ag
