#include "train/fine_tuning.h"

#include <set>

#include "base/error.h"

namespace ag {
namespace {

bool has_same_head(const Model& model, const Model& other) {
  return model.outputs == other.outputs && model.config->head() == other.config->head() &&
         model.config->data.classes == other.config->data.classes &&
         model.config->data.takes_logarithm() == other.config->data.takes_logarithm() &&
         (model.config->train.loss == LossKind::poisson) == (other.config->train.loss == LossKind::poisson) &&
         model.coding().has_bases() == other.coding().has_bases();
}

}  // namespace

void take_network(ConfigRequest& request, const Model& start) {
  const ModelConfig& own = request.config.model;
  const ModelConfig& earlier = start.config->model;
  const bool has_other_levels =
      !request.given.contains("model.channels")
          ? (!own.coarsening.empty() && own.coarsening.size() != earlier.coarsening.size()) ||
                (!own.taps.empty() && own.taps.size() != earlier.channels.size())
          : own.channels.size() != earlier.channels.size();
  if (earlier.architecture != own.architecture || has_other_levels) return;
  static constexpr auto kKeys = std::to_array<std::string_view>(
      {"model.channels", "model.depth", "model.cycles", "model.activation", "model.stage", "model.stem",
       "model.coarsening", "model.taps", "model.weights", "model.self", "model.norm", "model.boundary",
       "model.dilation", "model.residual", "model.bias"});
  request.take_absent_keys(start.config, kKeys);
}

void take_classes(DataConfig& data, const Model& start, std::span<const int64_t> labels) {
  const DataConfig& earlier = start.config->data;
  const std::set known(earlier.classes.begin(), earlier.classes.end());
  if (!data.classes.empty() || !std::ranges::includes(known, labels)) return;
  data.classes = earlier.classes;
  if (data.class_names.empty()) data.class_names = earlier.class_names;
  // Object ids have already been read with this run's background, which therefore must not change.
  if (!data.background && !data.numbers_objects() && earlier.background_class() != data.ignored_class())
    data.background = earlier.background_class();
}

void take_scalings(Model& model, const Model& start) {
  const auto keep = [](Scaling& scaling, const Scaling& earlier) {
    if (!scaling.scale.empty() && scaling.scale.size() == earlier.scale.size()) scaling = earlier;
  };
  keep(model.normalization.input, start.normalization.input);
  if (has_same_head(model, start)) keep(model.normalization.target, start.normalization.target);
}

std::string check_start(const Model& model, const Model& start) {
  const Network own = model.network();
  const Network other = start.network();
  const auto shape = [](const Layer& layer) {
    return std::tuple(layer.is_pointwise(), layer.level, layer.matrices, layer.inputs);
  };
  const bool same_head = has_same_head(model, start);
  const std::string path = model.config->train.start_from->path().string();
  if (!std::ranges::equal(own.layers(), other.layers(), {}, shape, shape) ||
      own.config().stage != other.config().stage || own.config().stem != other.config().stem ||
      own.config().taps != other.config().taps || (other.config().bias && !own.config().bias)) {
    refuse("train.start_from: {} is {}, which does not fit this run's {}", path, other.describe(),
           own.describe());
  }
  return fmt::format(
      "start: the weights of {}{}{}", path,
      model.config->model.periodic() == AxisFlags{} ? "" : ", with periodic axes (model.boundary)",
      same_head ? "" : ", but a new last layer, since the outputs differ");
}

void take_weights(Model& model, const Model& start) {
  const Network own = model.network();
  std::copy_n(start.parameters.begin(),
              has_same_head(model, start) ? own.parameter_count() : own.layers().back().weight_offset,
              model.parameters.begin());
}

}  // namespace ag
