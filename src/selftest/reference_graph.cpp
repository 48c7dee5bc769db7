#include <cmath>
#include <map>

#include "selftest/reference.h"

namespace ag::reference {
namespace {

int neighbour_matrices(Weights weights, int axes) {
  return weights == Weights::shared ? 1 : weights == Weights::axis ? axes : 2 * axes;
}

std::optional<size_t> landing(const ModelConfig& model, const Domain& domain, size_t voxel, int axis,
                              int step) {
  const Extent& extent = domain.extent;
  if (extent[axis] == 1) return {};
  const auto index = static_cast<int>(voxel);
  Extent at{index / extent[2] / extent[1], index / extent[2] % extent[1], index % extent[2]};
  at[axis] += step;
  if (model.boundary[axis] == Boundary::periodic) {
    at[axis] = (at[axis] % extent[axis] + extent[axis]) % extent[axis];
  }
  if (at[axis] < 0 || at[axis] >= extent[axis]) return {};
  const size_t other = (at[0] * extent[1] + at[1]) * extent[2] + at[2];
  return domain.exists[other] ? std::optional(other) : std::nullopt;
}

void normalise(std::vector<Edge>& edges, Norm norm) {
  std::map<size_t, double> degree;
  std::map<std::pair<size_t, int>, double> related;
  for (const Edge& edge : edges) {
    degree[edge.to] += 1;
    related[{edge.to, edge.matrix}] += 1;
  }
  for (Edge& edge : edges) {
    if (norm == Norm::symmetric) edge.coefficient = 1 / std::sqrt(degree[edge.to] * degree[edge.from]);
    if (norm == Norm::mean) edge.coefficient = 1 / degree[edge.to];
    if (norm == Norm::relation) edge.coefficient = 1 / related[{edge.to, edge.matrix}];
  }
}

}  // namespace

std::vector<Edge> edges_of(const ModelConfig& model, const Domain& domain, int dilation,
                           const std::string& axes) {
  std::vector<int> taps;
  for (int tap = 0; tap < 6; ++tap) {
    if (axes.find("zyx"[tap / 2]) != std::string::npos) taps.push_back(tap);
  }
  const auto count = static_cast<int>(taps.size());
  const int own_matrix = neighbour_matrices(model.weights, count / 2);
  std::vector<Edge> edges;
  std::vector<Edge> roots;
  for (size_t voxel = 0; voxel < domain.exists.size(); ++voxel) {
    if (!domain.exists[voxel]) continue;
    for (int i = 0; i < count; ++i) {
      const int tap = taps[i];
      if (const auto from = landing(model, domain, voxel, tap / 2, tap % 2 == 0 ? -dilation : dilation)) {
        edges.push_back({*from, voxel, i * own_matrix / count, 1});
      }
    }
    if (model.self == SelfTerm::loop) {
      edges.push_back({voxel, voxel, model.weights == Weights::shared ? 0 : own_matrix, 1});
    }
    if (model.self == SelfTerm::root) roots.push_back({voxel, voxel, own_matrix, 1});
  }
  normalise(edges, model.norm);
  edges.insert(edges.end(), roots.begin(), roots.end());
  return edges;
}

std::pair<Domain, std::vector<Edge>> coarsened(const Domain& fine, const Extent& factor) {
  Domain coarse;
  for (int axis = 0; axis < 3; ++axis) {
    coarse.extent[axis] = (fine.extent[axis] + factor[axis] - 1) / factor[axis];
  }
  coarse.exists.resize(voxel_count(coarse.extent));
  std::vector<Edge> edges;
  for (size_t voxel = 0; voxel < fine.exists.size(); ++voxel) {
    if (!fine.exists[voxel]) continue;
    const size_t z = voxel / fine.extent[2] / fine.extent[1] / factor[0];
    const size_t y = voxel / fine.extent[2] % fine.extent[1] / factor[1];
    const size_t x = voxel % fine.extent[2] / factor[2];
    edges.push_back({voxel, (z * coarse.extent[1] + y) * coarse.extent[2] + x, 0, 1});
    coarse.exists[edges.back().to] = true;
  }
  normalise(edges, Norm::mean);
  return {coarse, edges};
}

size_t place_in_cell(const Domain& fine, const Extent& factor, size_t voxel) {
  const size_t z = voxel / fine.extent[2] / fine.extent[1] % factor[0];
  const size_t y = voxel / fine.extent[2] % fine.extent[1] % factor[1];
  const size_t x = voxel % fine.extent[2] % factor[2];
  return (z * factor[1] + y) * factor[2] + x;
}

}  // namespace ag::reference
