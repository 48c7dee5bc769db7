#include "train/explain.h"

#include "base/error.h"
#include "base/parallel.h"
#include "compile/dry_run.h"
#include "compile/inference.h"
#include "compile/operation_cost.h"
#include "compile/training.h"
#include "config/reader.h"
#include "data/tiles.h"
#include "train/bench.h"
#include "train/training_set.h"

namespace ag {
namespace {

// And the extent of the largest sample that it would train on.
std::pair<Model, Extent> model_of_config(const ExplainRequest& request, const Context& context,
                                         std::vector<Choice>& choices) {
  if (request.inputs > 0 || request.outputs > 0) {
    if (request.inputs == 0 || request.outputs == 0) refuse("`inputs` and `outputs` go together");
    const BenchRequest bench{.config = request.source,
                             .overrides = request.overrides,
                             .shape = request.shape.value_or(BenchRequest().shape),
                             .inputs = request.inputs,
                             .outputs = request.outputs};
    return {untrained_model(bench, context.log), bench.shape};
  }
  if (read_request(request.source, request.overrides, ConfigUse::bench, context.log)
          .config.data.train.empty()) {
    refuse("{} has no data.train to tell the channels; give `inputs` and `outputs`", request.source.string());
  }
  const ConfigRequest config = read_request(request.source, request.overrides, ConfigUse::train, context.log);
  const Device device = open_device({.device = "cpu"}, context);
  const ThreadScope threads(device.threads());
  const TrainingSet set(config, device, context, nullptr, {}, /*holds=*/false);
  choices = set.choices;
  std::vector<Extent> samples = extents_of(set.train);
  for (Extent& sample : samples) sample = clipped(*set.model.config->train.patch, sample);
  return {set.model,
          *std::ranges::max_element(samples, {}, [](const Extent& extent) { return voxel_count(extent); })};
}

std::pair<Model, Extent> stored_model(const ExplainRequest& request) {
  if (request.inputs > 0 || request.outputs > 0)
    refuse("`inputs` and `outputs` have no effect on a trained model");
  Model model = open_model(request.source, request.overrides);
  const Extent patch = model.config->train.patch.value_or(kWholeVolume);
  return {std::move(model), patch == kWholeVolume ? BenchRequest().shape : patch};
}

std::vector<ExplainedNode> explained_nodes(const Graph& graph) {
  std::vector<ExplainedNode> nodes;
  for (const Node& node : graph.nodes) {
    std::optional<int> number;
    if (const Layer* layer = node.kind->weights()) {
      const auto found =
          std::ranges::lower_bound(graph.layers, layer->weight_offset, {}, &Layer::weight_offset);
      number = static_cast<int>(found - graph.layers.begin());
    }
    nodes.push_back(
        {node.kind->name(), node.inputs, node.shape.channels, node.shape.level, number, node.derived_from});
  }
  return nodes;
}

}  // namespace

Explanation explain(const ExplainRequest& request, const Context& context) {
  const bool is_model = may_be_model_file(request.source);
  std::vector<Choice> choices;
  const auto [model, usual_shape] =
      is_model ? stored_model(request) : model_of_config(request, context, choices);
  const Network network = model.network();
  Explanation explanation{.model = network.describe(),
                          .pass = is_model ? "prediction" : "training step",
                          .shape = request.shape.value_or(usual_shape),
                          .reach = network.reach(),
                          .choices = choices};
  const Capacity capacity = network.capacity({&explanation.shape, 1});
  const auto grids = network.grids({.extent = explanation.shape}, {.extent = explanation.shape});
  explanation.nodes =
      explained_nodes(network.graph_for(is_model ? Purpose::inference : Purpose::training).graph);
  const DryRun run = dry_run(network, model.config->train.precision, [&, &model = model](Runtime& runtime) {
    if (is_model) {
      const Head head = model.config->head();
      Prediction(runtime, capacity, {.head = head, .labels = head == Head::softmax});
    } else {
      Training(runtime, capacity, model.config);
    }
  });
  explanation.memory = run.bytes;
  for (const PlannedOperation& planned : run.operations) {
    const OperationCost cost = cost_of(planned);
    const auto [flops, bytes] = cost.work_on(grids);
    explanation.kernels.push_back({cost.kernel, cost.channels, cost.order,
                                   planned.grid ? std::optional(grids[*planned.grid].extent) : std::nullopt,
                                   flops, bytes, planned.nodes});
    explanation.flops += flops;
    explanation.bytes += bytes;
  }
  return explanation;
}

}  // namespace ag
