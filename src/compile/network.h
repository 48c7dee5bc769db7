// A graph, with what all of its plans have in common: the parameters' layout, the grids and the reach.
#pragma once

#include "compile/trim.h"

namespace ag {

enum class Purpose {
  inference,
  trimmed_inference,  // worth it where the counted box is less than the grid
  training,
  training_with_input_gradients,
};

class Network {
 public:
  // A multigrid model's coarsening must have been resolved.
  Network(const ModelConfig& model, int inputs, int outputs);

  // Any graph. Of the config, only the boundaries and the architecture's way of trimming are used.
  Network(ModelConfig model, Graph graph);

  const ModelConfig& config() const { return config_; }
  const Graph& graph() const { return graph_; }
  const std::vector<Layer>& layers() const { return graph_.layers; }
  const GridTable& grid_table() const { return grid_table_; }

  // The graph after the passes that come before fusion.
  PlacedGraph graph_for(Purpose purpose) const;

  // The channels of the first input and the first output.
  int inputs() const { return graph_[graph_.inputs.front()].shape.channels; }
  int outputs() const { return graph_[graph_.outputs.front()].shape.channels; }

  int64_t parameter_count() const { return graph_.parameter_count(); }
  std::vector<float> initial_parameters(uint64_t seed) const {
    return ag::initial_parameters(layers(), seed);
  }

  // Of each layer that has a choice, as `tune.order` lists them.
  std::vector<Order> orders() const;

  // All grids, given the finest and the box of it whose results count.
  PerGrid<Grid> grids(const Grid& finest, const Box& counted) const {
    return grid_table_.lay_out(finest, counted);
  }

  // For samples of any of these extents, `batch` at a time.
  Capacity capacity(std::span<const Extent> extents, int batch = 1) const;

  // The voxels along each axis of one cell of the coarsest level. Patches and tiles start at multiples of it.
  const Extent& cell() const { return grid_table_.coarsest_cell(); }

  // How far from a cut through the volume, between two such cells, the output can differ.
  const Extent& reach() const { return reach_; }

  // "gcn 4-16-16-4, weights axis, ...", for a network that was made from its config.
  std::string describe() const;

 private:
  ModelConfig config_;
  Graph graph_;
  GridTable grid_table_;
  Extent reach_;
  PlacedGraph trimmed_;
};

}  // namespace ag
