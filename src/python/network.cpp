// A trained model as plain values, from which python/anisogrid/torch builds it again.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/parallel.h"
#include "config/names.h"
#include "graph/description.h"
#include "model/array_scaling.h"
#include "model/coding_tables.h"
#include "model/held_model.h"
#include "python/bindings.h"

namespace ag::python {
namespace {

nb::dict described_node(const DescribedNode& node) {
  nb::dict facts;
  facts["operation"] = node.operation;
  facts["inputs"] = node.inputs;
  facts["level"] = node.level;
  facts["layer"] = node.layer;
  facts["dilation"] = node.dilation;
  facts["activation"] = name_of(node.activation);
  facts["rate"] = node.rate;
  facts["factor"] = node.factor;
  return facts;
}

// The options are GridConv's. The parameters are the bytes of the weights and then of the bias.
nb::dict described_layer(const Model& model, const Layer& layer) {
  const ModelConfig& config = model.config->model;
  nb::dict options;
  options["in_channels"] = layer.inputs;
  options["out_channels"] = layer.outputs;
  options["weights"] = name_of(config.weights);
  options["self_term"] = name_of(layer.is_pointwise() ? SelfTerm::root : config.self);
  options["norm"] = name_of(config.norm);
  options["boundary"] =
      std::tuple(name_of(config.boundary[0]), name_of(config.boundary[1]), name_of(config.boundary[2]));
  options["bias"] = layer.has_bias;
  options["axes"] = layer.axes();
  nb::dict described;
  described["options"] = options;
  described["parameters"] = nb::bytearray(&model.parameters.at(layer.weight_offset),
                                          sizeof(float) * (layer.end_offset() - layer.weight_offset));
  return described;
}

nb::dict described_coding(const CodingTables& coding) {
  nb::dict tables;
  tables["logarithms"] = coding.logarithms;
  tables["subtrahends"] = coding.subtrahends;
  tables["bases"] = coding.bases;
  tables["means"] = coding.means;
  tables["largest_exponent"] = kLargestExponent;
  tables["exponentiates"] = coding.exponentiates;
  tables["floors"] = coding.floors;
  return tables;
}

nb::dict describe_network(const anisogrid::Model& given) {
  const Model& model = given.held->model;
  const Network network = model.network();
  nb::list nodes;
  for (const DescribedNode& node : describe_nodes(network.graph())) nodes.append(described_node(node));
  nb::list layers;
  for (const Layer& layer : network.layers()) layers.append(described_layer(model, layer));
  const Head head = model.config->head();
  const Scaling& target = model.normalization.target;
  nb::dict described;
  described["nodes"] = nodes;
  described["output"] = network.graph().outputs.front();
  described["layers"] = layers;
  described["head"] = head == Head::softmax ? "softmax" : head == Head::sigmoid ? "sigmoid" : "linear";
  described["classes"] = model.config->data.classes;
  described["spacing"] = model.config->model.resamples() ? model.config->model.spacing : model.spacing;
  described["orientation"] = model.is_anatomical ? std::optional(model.seen_orientation()) : std::nullopt;
  described["target_offset"] = target.offset;
  described["target_scale"] = target.scale;
  described["needs_float64"] = model.normalization.predicted().needs_float64();
  described["coding"] = described_coding(CodingTables(model));
  return described;
}

// For each channel the offset, factor and bounds; and then the channel, old value and new one of each
// replacement.
auto input_scaling(const anisogrid::Model& given, const anisogrid::Sample& sample, int threads) {
  const nb::gil_scoped_release others_may_run;
  const ThreadScope scope(threads);
  const Model& model = given.held->model;
  const Scaling scaling = scaling_of_sample(model, sample);
  std::pair<std::vector<std::array<double, 4>>, std::vector<std::tuple<int, double, double>>> plain;
  for (int c = 0; c < model.inputs; ++c) {
    const ChannelScaling channel = scaling.of_channel(c);
    plain.first.push_back({channel.offset, channel.factor, channel.low, channel.high});
  }
  for (const auto& [channel, from, to] : scaling.replacements) plain.second.emplace_back(channel, from, to);
  return plain;
}

}  // namespace

void bind_network(nb::module_& module) {
  module.def("describe_network", describe_network);
  module.def("input_scaling", input_scaling);
}

}  // namespace ag::python
