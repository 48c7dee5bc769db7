#include "compile/trim.h"

#include <map>
#include <set>

#include "graph/nodes/copy.h"

namespace ag {
namespace {

void widen(Extent& margin, const Extent& other) {
  for (int axis = 0; axis < 3; ++axis) margin[axis] = std::max(margin[axis], other[axis]);
}

// What each node's readers require of it.
std::vector<Halo> required_halos(const Graph& graph) {
  std::vector<Halo> halos(graph.nodes.size());
  for (NodeId id = graph.size(); id-- > 0;) {
    const Halo reach = graph[id].kind->reach(halos[id]);
    for (const NodeId input : graph[id].inputs) {
      widen(halos[input].values, reach.values);
      widen(halos[input].grid, reach.grid);
    }
  }
  return halos;
}

Extent reach_of(const Graph& graph, const std::vector<Halo>& halos) {
  Extent reach{};
  for (const NodeId input : graph.inputs) {
    const Extent& halo = halos[input].grid;
    const Extent& cell = graph[input].shape.cell;
    widen(reach, {halo[0] * cell[0], halo[1] * cell[1], halo[2] * cell[2]});
  }
  return reach;
}

bool changes_level(const Graph& graph, const Node& node) {
  return !node.inputs.empty() && graph[node.inputs[0]].shape.level != node.shape.level;
}

class WindowChooser {
 public:
  WindowChooser(const Graph& graph, const std::vector<Halo>& halos, GridTable& grids, bool may_copy)
      : graph_(graph), halos_(halos), grids_(grids), reach_(reach_of(graph, halos)), may_copy_(may_copy) {}

  // The grid of each node.
  std::vector<GridId> choose() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      chosen_.push_back(node.inputs.empty()           ? grids_.whole(node.shape.level)
                        : changes_level(graph_, node) ? on_other_level(id)
                                                      : on_same_level(id));
    }
    return chosen_;
  }

 private:
  GridId on_other_level(NodeId id) {
    const int level = graph_[id].shape.level;
    GridId parent = chosen_[graph_[id].inputs[0]];
    while (grids_[parent].level > level) parent = grids_[parent].parent;
    return grids_.add_window(level, halos_[id].grid, parent);
  }

  // The grid of one of its inputs, if those of the others cover that.
  GridId on_same_level(NodeId id) {
    const Node& node = graph_[id];
    const Extent margin = node.kind->reach(halos_[id]).grid;
    for (const NodeId input : node.inputs) {
      const GridId grid = chosen_[input];
      const auto covers_it = [&](NodeId other) { return covers(chosen_[other], grid); };
      if (std::ranges::all_of(node.inputs, covers_it) && !worth_a_copy(node, grid, margin)) return grid;
    }
    return grids_.add_window(node.shape.level, margin, chosen_[node.inputs[0]]);
  }

  bool covers(GridId outer, GridId inner) const {
    const std::optional<Extent>& more = grids_[outer].margin;
    const std::optional<Extent>& less = grids_[inner].margin;
    return !more || (less && std::ranges::equal(*more, *less, std::greater_equal()));
  }

  // A copy before an element-wise node would part that from its kernel.
  bool worth_a_copy(const Node& node, GridId grid, const Extent& margin) const {
    constexpr int kLeastSaving = 4;
    constexpr int kMostCopies = 8;
    const int saving = grids_[grid].margin.value_or(reach_)[0] - margin[0];
    return may_copy_ && node.kind->role() == Role::kernel &&
           saving >= std::max(kLeastSaving, ceil_div(reach_[0], kMostCopies));
  }

  const Graph& graph_;
  const std::vector<Halo>& halos_;
  GridTable& grids_;
  Extent reach_;
  bool may_copy_;
  std::vector<GridId> chosen_;
};

// Within a level, a node reads tensors on its own grid only. Copies come right after their source, so that
// the larger tensor is not kept waiting.
PlacedGraph with_copies(const Graph& graph, const std::vector<Halo>& halos,
                        const std::vector<GridId>& chosen) {
  std::vector<std::set<GridId>> wanted_on(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (changes_level(graph, graph[id])) continue;
    for (const NodeId input : graph[id].inputs) {
      if (chosen[input] != chosen[id]) wanted_on[input].insert(chosen[id]);
    }
  }

  std::vector<Placement> placements;
  std::map<std::pair<NodeId, GridId>, NodeId> copies;
  Graph copied = graph.rewritten([&](Graph& rewrite, NodeId id, std::vector<NodeId> inputs) {
    for (NodeId& input : inputs) {
      if (const auto copy = copies.find({input, chosen[id]}); copy != copies.end()) input = copy->second;
    }
    const NodeId moved = rewrite.add_node(graph[id].kind, std::move(inputs));
    placements.push_back({chosen[id], halos[id].values});
    for (const GridId grid : wanted_on[id]) {
      copies[{moved, grid}] = rewrite.add(nodes::Copy(), {moved});
      placements.push_back({grid});
    }
    return moved;
  });
  return {std::move(copied), std::move(placements)};
}

}  // namespace

Extent reach_of(const Graph& graph) { return reach_of(graph, required_halos(graph)); }

PlacedGraph untrimmed(Graph graph, const GridTable& grids) {
  std::vector<Placement> placements;
  placements.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) placements.push_back({grids.whole(node.shape.level)});
  return {std::move(graph), std::move(placements)};
}

PlacedGraph trim(const Graph& graph, GridTable& grids, bool may_copy) {
  const std::vector<Halo> halos = required_halos(graph);
  GridTable with_windows = grids;
  std::vector<GridId> chosen = WindowChooser(graph, halos, with_windows, may_copy).choose();
  if (with_windows.fits_a_sample()) {
    grids = std::move(with_windows);
  } else {
    std::ranges::transform(graph.nodes, chosen.begin(),
                           [&](const Node& node) { return grids.whole(node.shape.level); });
  }
  return with_copies(graph, halos, chosen);
}

}  // namespace ag
