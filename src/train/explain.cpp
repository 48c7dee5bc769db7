#include "train/explain.h"

#include "base/error.h"
#include "config/reader.h"
#include "data/tiles.h"
#include "model/inference.h"
#include "model/operation_cost.h"
#include "model/training.h"
#include "train/bench.h"
#include "train/training_set.h"

namespace ag {
namespace {

// And the extent of the largest sample that it would train on.
std::pair<Model, Extent> model_of_config(const ExplainRequest& request) {
  if (request.inputs > 0 || request.outputs > 0) {
    if (request.inputs == 0 || request.outputs == 0) refuse("--inputs and --outputs go together");
    const BenchRequest bench{.config = request.source,
                             .overrides = request.overrides,
                             .shape = request.shape.value_or(BenchRequest().shape),
                             .inputs = request.inputs,
                             .outputs = request.outputs};
    return {untrained_model(bench), bench.shape};
  }
  if (read_config(request.source, request.overrides, ConfigUse::bench).data.train.empty()) {
    refuse("{} has no data.train to tell the channels; give --inputs and --outputs", request.source.string());
  }
  const TrainingSet set(read_config(request.source, request.overrides, ConfigUse::train),
                        Device({.device = "cpu"}));
  std::vector<Extent> samples = extents_of(set.train);
  for (Extent& sample : samples) sample = clipped(*set.model.config.train.patch, sample);
  return {set.model,
          *std::ranges::max_element(samples, {}, [](const Extent& extent) { return voxel_count(extent); })};
}

std::pair<Model, Extent> stored_model(const ExplainRequest& request) {
  if (request.inputs > 0 || request.outputs > 0)
    refuse("--inputs and --outputs have no effect on a trained model");
  Model model = open_model(request.source, request.overrides);
  const Extent patch = model.config.train.patch.value_or(kWholeVolume);
  return {std::move(model), patch == kWholeVolume ? BenchRequest().shape : patch};
}

}  // namespace

Explanation explain(const ExplainRequest& request) {
  const bool is_model = io::is_hdf5(request.source);
  const auto [model, usual_shape] = is_model ? stored_model(request) : model_of_config(request);
  const Network network = model.network();
  Explanation explanation{.model = network.describe(),
                          .pass = is_model ? "prediction" : "training step",
                          .shape = request.shape.value_or(usual_shape),
                          .reach = network.reach()};
  const Capacity capacity = network.capacity({&explanation.shape, 1});
  const auto grids = network.grids({.extent = explanation.shape}, {.extent = explanation.shape});
  explanation.memory =
      rehearse(network, model.config.train.precision,
               [&, &model = model](Runtime& runtime, const std::vector<Operation>& compiled) {
                 if (is_model) {
                   const Head head = model.config.head();
                   Prediction(runtime, capacity, {.head = head, .labels = head == Head::softmax});
                 } else {
                   Training(runtime, capacity, model.config);
                 }
                 for (const Operation& operation : compiled) {
                   const OperationCost cost = cost_of(operation);
                   const Grid& grid = grids[runtime.grid_index(cost.grid)];
                   const auto [flops, bytes] = cost.work_on(grid);
                   explanation.kernels.push_back({cost.kernel, cost.channels, cost.order,
                                                  cost.grid ? std::optional(grid.extent) : std::nullopt,
                                                  flops, bytes});
                   explanation.flops += flops;
                   explanation.bytes += bytes;
                 }
               });
  return explanation;
}

}  // namespace ag
