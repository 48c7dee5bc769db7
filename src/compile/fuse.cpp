#include "compile/fuse.h"

#include <algorithm>

#include "graph/nodes/activate.h"

namespace ag {
namespace {

// The stages of ForwardEpilogue and BackwardEpilogue. Each can store the input and the result of its last
// stage, and nothing earlier.
constexpr std::array kForwardStages{Role::activation, Role::addition, Role::dropout};
constexpr std::array kBackwardStages{Role::dropout, Role::addition, Role::activation};

// Whether `next` can join the epilogue of the kernel that ends in `last`.
bool can_follow(const Node& last, int readers_of_last, const Node& next) {
  const auto& stages = next.is_backward() ? kBackwardStages : kForwardStages;
  const auto stage_of = [&](const Node& node) { return std::ranges::find(stages, node.kind->role()); };
  const bool in_order =
      last.is_elementwise() ? stage_of(last) < stage_of(next) : last.kind->role() == Role::kernel;
  return in_order && (readers_of_last == 1 || next.kind->role() == stages.back());
}

// The backward pass keeps each layer's input, and that often tells the slope of the activation before it.
std::map<NodeId, SlopeSource> choose_slope_sources(const Graph& graph, const std::vector<int>& readers) {
  std::vector<bool> kept(graph.nodes.size());
  std::vector<std::optional<NodeId>> dropout_of(graph.nodes.size());
  std::map<NodeId, SlopeSource> sources;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is_backward()) {
      for (const NodeId input : node.inputs) kept[input] = true;
      if (node.kind->role() == Role::activation) sources[*node.derived_from] = {};
    } else if (node.kind->role() == Role::dropout) {
      dropout_of[node.inputs[0]] = id;
    }
  }
  for (auto& [id, source] : sources) {
    const auto* activation = graph[id].as<nodes::Activate>();
    if (activation && activation->output_tells_slope() && kept[id]) {
      source = {SlopeSource::Kind::kept_tensor, id};
    } else if (activation && activation->sign_tells_slope()) {
      // Dropout keeps the sign wherever a gradient passes, unless another reader carries one around it.
      const bool sign_is_kept = readers[id] == 1 && dropout_of[id] && kept[*dropout_of[id]];
      source = sign_is_kept ? SlopeSource{SlopeSource::Kind::kept_tensor, *dropout_of[id]}
                            : SlopeSource{SlopeSource::Kind::saved_signs};
    }
  }
  return sources;
}

}  // namespace

Fusion fuse(const Graph& graph) {
  constexpr int kGiven = -1;
  const std::vector<int> readers = graph.reader_counts();
  Fusion fusion{.slopes = choose_slope_sources(graph, readers)};
  std::vector<int> kernel_of(graph.nodes.size(), kGiven);
  for (const int count : readers) fusion.stored.push_back(count > 0);

  // An element-wise node can join only the last of its inputs' kernels, and then only if its other inputs are
  // complete before that starts.
  const auto input_to_follow = [&](const Node& node) -> std::optional<NodeId> {
    const auto kernel = [&](NodeId id) { return kernel_of[id]; };
    const NodeId input = *std::ranges::max_element(node.inputs, {}, kernel);
    const bool joins = kernel(input) != kGiven && fusion.kernels[kernel(input)].last() == input &&
                       std::ranges::count(node.inputs, kernel(input), kernel) == 1 &&
                       can_follow(graph[input], readers[input], node);
    return joins ? std::optional(input) : std::nullopt;
  };

  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.kind->role() == Role::given) continue;
    if (const auto input = node.is_elementwise() ? input_to_follow(node) : std::nullopt) {
      kernel_of[id] = kernel_of[*input];
      fusion.kernels[kernel_of[id]].epilogue.push_back(id);
      fusion.stored[*input] = readers[*input] > 1;
    } else {
      kernel_of[id] = static_cast<int>(fusion.kernels.size());
      fusion.kernels.push_back(node.is_elementwise() ? FusedKernel{.epilogue = {id}}
                                                     : FusedKernel{.main = id});
    }
  }
  return fusion;
}

}  // namespace ag
