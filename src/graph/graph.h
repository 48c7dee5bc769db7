// A model as plain data: nodes in the order in which they can run, and the layers whose weights they use.
#pragma once

#include "graph/layer.h"
#include "graph/node.h"

namespace ag {

struct Graph {
  // Gives the layer its place among the parameters, and returns it with that.
  Layer add_layer(Layer layer);

  NodeId add_input(int channels);
  NodeId add_node(std::shared_ptr<const NodeKind> kind, std::vector<NodeId> node_inputs);

  template <class Kind>
  NodeId add(Kind kind, const std::vector<NodeId>& node_inputs) {
    return add_node(std::make_shared<const Kind>(std::move(kind)), node_inputs);
  }

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  int64_t parameter_count() const { return layers.empty() ? 0 : layers.back().end_offset(); }

  // For each node, how often its tensor is read: by other nodes, or as a result of the graph.
  std::vector<int> reader_counts() const;

  // The node that computes the values of this one, which may only have rearranged them.
  NodeId origin_of(NodeId id) const { return nodes[id].kind->rearranges() ? nodes[id].inputs[0] : id; }

  // Whether a tensor holds the values of an output or of its gradient. Those are in fp32 in any precision.
  bool is_outer(NodeId id) const;

  // A copy in which each node is replaced by what replace(copy, node's id, its inputs in the copy) returns.
  template <class Replace>
  Graph rewritten(const Replace& replace) const {
    Graph copy{.layers = layers, .cells = cells};
    std::vector<NodeId> moved(nodes.size());
    const auto all_moved = [&](std::vector<NodeId> ids) {
      for (NodeId& id : ids) id = moved[id];
      return ids;
    };
    for (NodeId id = 0; id < size(); ++id) moved[id] = replace(copy, id, all_moved(nodes[id].inputs));
    copy.inputs = all_moved(inputs);
    copy.outputs = all_moved(outputs);
    return copy;
  }

  std::vector<Node> nodes;
  std::vector<Layer> layers;  // in the order of the parameters, by which a model file numbers them
  std::vector<Extent> cells;  // of each level that a node is on
  std::vector<NodeId> inputs;
  std::vector<NodeId> outputs;  // one for each head

  // Once gradients have been derived: one for each output, and one for each input if those were asked for.
  std::vector<NodeId> output_gradients;
  std::vector<NodeId> input_gradients;
};

}  // namespace ag
