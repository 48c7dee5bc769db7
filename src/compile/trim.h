// The pass that decides where each node is computed. On a tile, later nodes need less and less of the halo.
#pragma once

#include "compile/grids.h"
#include "graph/graph.h"

namespace ag {

struct Placement {
  GridId grid{};
  std::optional<Extent>
      needed;  // how far around the counted cells later nodes need it; absent for everywhere
};

struct PlacedGraph {
  Graph graph;
  std::vector<Placement> placements;  // of each node
};

// How far the grid must reach around the counted cells, for their outputs to be those of the whole volume.
Extent reach_of(const Graph& graph);

// Puts each node on the whole grid of its level.
PlacedGraph untrimmed(Graph graph, const GridTable& grids);

// Puts the nodes of a forward graph on windows, which it adds to `grids`. A change of level leads to a
// smaller window at no cost. Within a level that takes a copy, which is made only with `may_copy` and where
// it saves enough. If the table has no room for the windows, nodes stay on whole grids and only skip rows and
// planes.
PlacedGraph trim(const Graph& graph, GridTable& grids, bool may_copy);

}  // namespace ag
