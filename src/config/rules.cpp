#include "config/rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/limits.h"
#include "base/text.h"
#include "config/names.h"
#include "config/quoting.h"

namespace ag {
namespace {

constexpr size_t kLongestName = 200;

class Rules {
 public:
  explicit Rules(const Document& document) : document_(document) {}

  bool given(const std::string& key) const { return document_.find(key) != nullptr; }

  void require(bool holds, const std::string& key, std::string_view problem) const {
    if (!holds) document_.blame(key, problem);
  }

  void no_effect(bool applies, const std::string& key, std::string_view reason) const {
    if (applies) throw NoEffect(document_, key, reason);
  }

 private:
  const Document& document_;
};

template <class Range>
bool all_differ(const Range& values) {
  return std::set(values.begin(), values.end()).size() == values.size();
}

void check_overrides_of_model(const Config& config, const Document& document) {
  if (const Document::Entry* transform = document.find("data.target_transform");
      transform && transform->overridden && config.data.task == Task::regress) {
    document.blame("data.target_transform", "cannot be changed in a trained model that regresses");
  }
  const std::vector<std::string> changeable{"data.input",
                                            "data.target",
                                            "data.mask",
                                            "data.pair_by_index",
                                            "data.axes",
                                            "data.direction",
                                            "data.orientation",
                                            "data.spacing",
                                            "data.background",
                                            "data.ignore_label",
                                            "data.class_names",
                                            "data.regions",
                                            "data.target_transform",
                                            "model.boundary",
                                            "train.precision",
                                            "tune.order",
                                            "tune.tile",
                                            "data.validation_target",
                                            "predict.clean_up",
                                            "predict.smallest_object",
                                            "predict.non_negative",
                                            "data.scalars"};
  for (const auto& [key, entry] : document.entries()) {
    if (entry.overridden && std::ranges::find(changeable, key) == changeable.end()) {
      document.blame(key, fmt::format("cannot be changed in a trained model; these keys can: {}",
                                      fmt::join(changeable, ", ")));
    }
  }
}

// Names go into tables and onto terminals.
void check_name(const std::string& name, const std::string& key, const Rules& rules) {
  const auto is_control = [](unsigned char letter) { return std::iscntrl(letter) != 0; };
  rules.require(!name.empty() && name.size() <= kLongestName && std::ranges::none_of(name, is_control), key,
                fmt::format("has the name {:.80}, but a name is one line of 1 to {} bytes", toml_string(name),
                            kLongestName));
}

void check_names(const DataConfig& data, Head head, const Rules& rules) {
  const auto require_class = [&](int64_t label, const std::string& key) {
    if (data.classes.empty() || std::ranges::count(data.classes, label) > 0) return;
    rules.require(
        false, key,
        fmt::format("has the label {}, but the classes are {}", label, fmt::join(data.classes, ", ")));
  };
  for (const std::string& name : data.channel_names) check_name(name, "data.channel_names", rules);
  rules.no_effect(!data.class_names.empty() && data.task == Task::regress, "data.class_names",
                  "when data.task is \"regress\"");
  for (const auto& [label, name] : data.class_names) {
    check_name(name, "data.class_names", rules);
    require_class(label, "data.class_names");
  }
  rules.no_effect(!data.regions.empty() && (head != Head::softmax || data.numbers_objects()), "data.regions",
                  "unless the target is a map of classes");
  rules.require(data.regions.size() <= kMostClasses, "data.regions",
                fmt::format("has more than {} regions", kMostClasses));
  for (const auto& [name, labels] : data.regions) {
    check_name(name, "data.regions", rules);
    rules.require(!labels.empty(), "data.regions", fmt::format("lists no label for {}", toml_string(name)));
    for (const int64_t label : labels) require_class(label, "data.regions");
  }
}

void check_labels(const DataConfig& data, Head head, const Rules& rules) {
  rules.no_effect(!data.normalize_target, "data.normalize_target", "when data.task is \"classify\"");
  const bool is_one_hot = data.target_transform == TargetTransform::one_hot;
  if (head == Head::sigmoid) {
    const char* reason = "when train.loss is \"bce\", where each channel of the target is a label of its own";
    rules.no_effect(!data.classes.empty(), "data.classes", reason);
    rules.no_effect(data.background && !data.numbers_objects(), "data.background", reason);
    rules.no_effect(is_one_hot, "data.target_transform", reason);
    return;
  }
  rules.require(
      data.target.size() == 1 || is_one_hot, "data.target",
      R"(must be one dataset of labels, unless data.target_transform is "one_hot" or train.loss is "bce")");
  rules.require(data.validation_target.size() <= 1 || is_one_hot, "data.validation_target",
                "must be one dataset of labels, as data.target is");
  rules.require(!data.background || data.background != data.ignored_class(), "data.background",
                "cannot be data.ignore_label");
  if (data.classes.empty()) return;
  const auto listed = [&](int64_t label) {
    return std::ranges::find(data.classes, label) != data.classes.end();
  };
  rules.require(data.classes.size() >= 2 && data.classes.size() <= kMostClasses, "data.classes",
                fmt::format("must list from 2 to {} labels", kMostClasses));
  rules.require(all_differ(data.classes), "data.classes", "lists a label twice");
  rules.require(
      !data.numbers_objects() || (listed(0) && listed(1)), "data.target_transform",
      fmt::format("makes the classes 0 and 1, but data.classes is {}", fmt::join(data.classes, ", ")));
  rules.require(!data.background || listed(*data.background_class()), "data.background",
                fmt::format("must be one of the classes: {}", fmt::join(data.classes, ", ")));
}

void check_objects(const Config& config, ConfigUse use, const Rules& rules) {
  const DataConfig& data = config.data;
  if (!data.finds_objects()) {
    const char* reason = R"(unless data.target_transform is "instances")";
    rules.no_effect(data.rim.has_value(), "data.rim", reason);
    rules.no_effect(config.smallest_object.has_value(), "predict.smallest_object", reason);
    return;
  }
  rules.require(use != ConfigUse::apply || data.rim, "data.target_transform",
                R"(can be "instances" only in a model that was trained with that)");
  rules.require(config.head() != Head::sigmoid, "data.target_transform",
                R"(cannot be "instances" when train.loss is "bce")");
  rules.require(data.classes.empty() || data.classes == std::vector<int64_t>{0, 1, 2}, "data.classes",
                R"(is always [0, 1, 2] with "instances", for background, interior and rim; leave it out)");
  rules.no_effect(config.clean_up && (config.clean_up->automatic || config.clean_up->drops_any()),
                  "predict.clean_up", "on objects; predict.smallest_object drops small ones");
}

void check_data(const Config& config, const Rules& rules) {
  const DataConfig& data = config.data;
  rules.no_effect(data.validation_fraction > 0 && !data.validation.empty(), "data.validation_fraction",
                  "when data.validation is given");
  check_names(data, config.head(), rules);
  if (data.task == Task::classify) {
    const char* reason = R"(when data.task is "classify")";
    rules.require(!data.takes_logarithm(), "data.target_transform", R"(can be "log" only to regress)");
    rules.no_effect(data.differences.value_or(false), "data.differences", reason);
    rules.no_effect(config.non_negative && !config.non_negative->empty(), "predict.non_negative", reason);
    return check_labels(data, config.head(), rules);
  }
  const char* reason = "when data.task is \"regress\"";
  rules.no_effect(!data.classes.empty(), "data.classes", reason);
  rules.no_effect(data.background.has_value(), "data.background", reason);
  rules.no_effect(data.ignore_label.has_value(), "data.ignore_label", reason);
  rules.no_effect(data.target_transform != TargetTransform::none && !data.takes_logarithm(),
                  "data.target_transform", reason);
  if (config.train.loss == LossKind::poisson) {
    rules.require(
        data.suits_poisson(), "train.loss",
        R"(can be "poisson" only with data.normalize_target, and without "log" or a forecast's data.differences)");
  }
  rules.require(!data.takes_logarithm() || config.train.loss != LossKind::relative_l2, "train.loss",
                R"(cannot be "relative_l2" with "log", whose errors are relative already)");
}

void check_time_keys(const Config& config, const Rules& rules) {
  const DataConfig& data = config.data;
  rules.require(all_differ(data.history), "data.history", "lists a step twice");
  rules.require(data.history.size() <= kMostChannels, "data.history",
                fmt::format("has more than {} steps", kMostChannels));
  rules.require(!data.clock || all_differ(*data.clock), "data.clock", "lists a cycle twice");
  rules.require(std::ranges::none_of(data.scalars, &std::string::empty), "data.scalars",
                "must name datasets or attributes");
  rules.no_effect(data.differences.value_or(false) && data.lead == 0 && data.longest_lag() == 0,
                  "data.differences", "without data.lead or data.history");
  rules.require(
      data.uniform_channels() == 0 || !data.normalize || !scales_each_volume(*data.normalize),
      "data.normalize",
      R"(would erase data.scalars and data.clock, which are the same all over a volume; use "robust" or "dataset")");

  const TrainConfig& train = config.train;
  if (train.unrolled_steps() == 1) return;
  rules.no_effect(data.lead == 0 || data.task != Task::regress, "train.unroll",
                  "unless the run forecasts values, with data.lead");
  if (const std::optional<int64_t> lag = data.lag_between_forecasts(train.unrolled_steps())) {
    rules.require(
        false, "train.unroll",
        fmt::format("needs a data.history of multiples of data.lead = {}, and that has {}", data.lead, *lag));
  }
  rules.require(!train.warps() && !train.perturbs(), "train.unroll", R"(takes no train.augment but "shift")");
  rules.require(train.loss != LossKind::relative_l2 && train.loss != LossKind::poisson, "train.unroll",
                "needs a train.loss of mse, mae or huber");
}

void check_multigrid(const ModelConfig& model, const Rules& rules) {
  // Without widths, the planner takes the number of levels from the other lists.
  const size_t levels = rules.given("model.channels") ? model.channels.size()
                        : !model.coarsening.empty()   ? model.coarsening.size() + 1
                                                      : std::max<size_t>(model.taps.size(), 1);
  const size_t most = kMostLevels - (model.has_stem() ? 1 : 0);
  rules.require(levels >= 1 && levels <= most,
                rules.given("model.channels") ? "model.channels"
                : model.taps.empty()          ? "model.coarsening"
                                              : "model.taps",
                fmt::format("must have a width for each of 1 to {} levels", most));
  const auto names_axes = [](const std::string& axes) {
    return !axes.empty() && axes.find_first_not_of("zyx") == std::string::npos && all_differ(axes);
  };
  rules.require(
      model.taps.empty() || (model.taps.size() == levels && std::ranges::all_of(model.taps, names_axes)),
      "model.taps",
      fmt::format(R"(must name axes, such as "yx" or "zyx", for each of {})", count_of(levels, "level")));
  rules.require(model.coarsening.empty() || model.coarsening.size() + 1 == levels, "model.coarsening",
                fmt::format("must have a [z, y, x] for each level but the last, which makes {}", levels - 1));
  rules.no_effect(model.dilation != std::vector{1}, "model.dilation",
                  "in a multigrid model, whose layers are not dilated");
  rules.no_effect(model.residual, "model.residual", "in a multigrid model; see model.stage");
}

void check_model(const ModelConfig& model, const Rules& rules) {
  rules.require(!rules.given("model.channels") || rules.given("model.architecture"), "model.channels",
                "needs model.architecture, which says what the widths mean");
  if (model.architecture == Architecture::multigrid) return check_multigrid(model, rules);
  rules.no_effect(model.depth != ModelConfig().depth, "model.depth",
                  "in a gcn, whose layers model.channels lists");
  rules.no_effect(model.stage != StageKind::residual, "model.stage", "in a gcn; see model.residual");
  rules.no_effect(model.has_stem(), "model.stem", "in a gcn");
  rules.no_effect(model.cycles > 1, "model.cycles", "in a gcn");
  rules.no_effect(!model.coarsening.empty(), "model.coarsening", "in a gcn");
  rules.no_effect(!model.taps.empty(), "model.taps", "in a gcn");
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

// "mse, mae or huber"
template <class Predicate>
std::string losses_where(const Predicate& holds) {
  std::vector<std::string> found;
  for (size_t i = 0; i < names(LossKind{}).size(); ++i) {
    if (const LossTraits loss = traits_of(static_cast<LossKind>(i)); holds(loss))
      found.emplace_back(loss.name);
  }
  return fmt::format("{} or {}", fmt::join(found.begin(), found.end() - 1, ", "), found.back());
}

void check_loss(const Config& config, const Rules& rules) {
  const TrainConfig& train = config.train;
  const bool classify = config.data.task == Task::classify;
  const auto suits_task = [&](const LossTraits& loss) { return classify == (loss.head != Head::linear); };
  rules.require(suits_task(traits_of(train.loss)) || !rules.given("data.task"), "train.loss",
                fmt::format("must be {} to {}", losses_where(suits_task), name_of(config.data.task)));
  const std::vector<double>& weights = train.class_weights.values;
  const auto is_weighted = [](const LossTraits& loss) { return loss.takes_class_weights; };
  rules.no_effect((train.class_weights.balanced || !weights.empty()) && !is_weighted(traits_of(train.loss)),
                  "train.class_weights", "unless train.loss is " + losses_where(is_weighted));
  rules.require(weights.empty() || std::ranges::max(weights) > 0, "train.class_weights",
                "cannot all be zero");
  const auto has_dice = [](const LossTraits& loss) { return loss.has_dice_term; };
  rules.no_effect(!train.dice_prior.empty() && !has_dice(traits_of(train.loss)), "train.dice_prior",
                  "unless train.loss is " + losses_where(has_dice));
  rules.no_effect(train.focal_gamma != TrainConfig().focal_gamma && train.loss != LossKind::focal,
                  "train.focal_gamma", "unless train.loss is focal");
  rules.no_effect(train.huber_delta != TrainConfig().huber_delta && train.loss != LossKind::huber,
                  "train.huber_delta", "unless train.loss is huber");
}

void check_train(const Config& config, const Rules& rules) {
  const TrainConfig& train = config.train;
  check_loss(config, rules);
  rules.no_effect(train.momentum > 0 && train.optimizer != Optimizer::sgd, "train.momentum",
                  "unless train.optimizer is \"sgd\"");
  rules.no_effect(train.foreground > 0 && config.data.task == Task::regress, "train.foreground",
                  "when data.task is \"regress\"");
  rules.no_effect(train.patch == kWholeVolume && train.foreground > 0 && train.foreground != kUsualForeground,
                  "train.foreground", "when train.patch is \"whole\"");
  rules.no_effect(train.augments(Augment::shift) && config.model.architecture == Architecture::gcn,
                  "train.augment", "with \"shift\" in a gcn, which has no coarse cells");
  if (rules.given("train.augment") || config.model.architecture == Architecture::gcn) {
    const bool rotates = train.augments(Augment::rotate);
    const bool scales = train.augments(Augment::scale);
    rules.no_effect(train.rotation && !rotates, "train.rotation", R"(unless train.augment has "rotate")");
    rules.no_effect(train.zoom && !scales, "train.zoom", R"(unless train.augment has "scale")");
    rules.no_effect(train.warp_chance && !rotates && !scales && !train.augments(Augment::elastic),
                    "train.warp_chance", R"(unless train.augment has "rotate", "scale" or "elastic")");
  }
  const bool validates = !config.data.validation.empty() || config.data.validation_fraction > 0;
  const char* reason = "without data.validation or data.validation_fraction";
  rules.no_effect(train.validate_every && !validates, "train.validate_every", reason);
  rules.no_effect(train.patience && !validates, "train.patience", reason);
}

}  // namespace

void check_dataset_keys(const DataConfig& data, const Document& document) {
  const Rules rules(document);
  const auto named = [](const std::vector<std::string>& names) {
    return !names.empty() && std::ranges::none_of(names, &std::string::empty);
  };
  rules.require(named(data.input), "data.input", "must name a dataset");
  const std::string& first = data.input.front();
  rules.require(
      first.find("{case}") == std::string::npos ||
          !(first.starts_with('/') || first.find("../") != std::string::npos ||
            first.find("{s") != std::string::npos),
      "data.input",
      R"(must start with a pattern within the folder of cases, such as "{case}/t1", without {stem} or {split})");
  rules.require(named(data.target), "data.target", "must name a dataset");
  rules.require(data.validation_target.empty() || named(data.validation_target), "data.validation_target",
                "must name a dataset");
  rules.require(data.axes.find_first_not_of("ntczyx") == std::string::npos && all_differ(data.axes),
                "data.axes",
                "must be made of the letters n (samples), t (time), c, z, y and x, each at most once, such "
                "as \"zyxc\"");
  const auto names_one_of = [&](const char* sides) {
    return data.orientation.find_first_of(sides) != std::string::npos;
  };
  rules.require(
      data.orientation.empty() || data.orientation == kStoredOrientation ||
          (data.orientation.size() == 3 && names_one_of("RL") && names_one_of("AP") && names_one_of("SI")),
      "data.orientation",
      R"(must be "stored", or say where x, y and z run with one of R or L, of A or P and of S or I, such as "LPS")");
}

void apply_rules(const Config& config, const Document& document, ConfigUse use) {
  const Rules rules(document);
  if (use == ConfigUse::apply) check_overrides_of_model(config, document);
  if (use == ConfigUse::train) {
    rules.require(rules.given("data.task"), "data.task", R"(is missing; set it to "classify" or "regress")");
    rules.require(!config.data.train.empty(), "data.train", "is missing; set it to a file, folder or glob");
  }
  check_dataset_keys(config.data, document);
  check_objects(config, use, rules);
  check_data(config, rules);
  check_time_keys(config, rules);
  check_model(config.model, rules);
  check_train(config, rules);
  if (!config.clean_up) return;
  const bool chooses = config.clean_up->automatic;
  rules.no_effect((chooses || config.clean_up->drops_any()) && config.head() != Head::softmax,
                  "predict.clean_up", "unless each voxel has one of several classes");
  rules.require(!chooses || use != ConfigUse::apply || !document.find("predict.clean_up")->overridden,
                "predict.clean_up", R"(is "auto", but only training can choose one)");
}

}  // namespace ag
