// Connected components of a label map, found a tile at a time. Each tile is labelled by itself, on any thread
// or rank, which cuts the components into pieces. A ComponentJoiner then joins the pieces across the seams.
// The result is the same for any tiles in any order.
#pragma once

#include <list>
#include <map>
#include <tuple>

#include "data/block.h"
#include "data/runs.h"

namespace ag {

// Which voxels of one label are connected: those that share a face (6 neighbours), or even a corner (26).
enum class Connectivity { faces, corners };

// Positions are the volume's, so the box of a component that wraps around a periodic axis spans that axis.
struct Component {
  std::array<double, 3> centroid() const;

  // Takes in another piece of itself.
  Component& operator+=(const Component& piece);

  int64_t label = 0;
  int64_t voxels = 0;
  Box box;                               // the least that holds it
  Extent first{};                        // its first voxel, in the order of z, y and x
  std::array<double, 3> position_sum{};  // over its voxels
};

inline Component component_of(const LabelRun& run) {
  const Extent start{run.z, run.y, run.begin};
  const double length = run.length();
  return {run.label,
          run.length(),
          {start, {1, 1, run.length()}},
          start,
          {length * run.z, length * run.y, length * (run.begin + (length - 1) / 2)}};
}

// What a joiner needs to know of a tile.
struct TilePieces {
  static auto fields(auto& self) { return std::tie(self.box, self.pieces, self.border, self.border_pieces); }

  Box box;
  std::vector<Component> pieces;
  LabelRuns border;  // the runs that touch a side of the box
  std::vector<int> border_pieces;
};

// The piece that each of a tile's runs belongs to. Pieces are numbered from 0, in the order of their first
// runs.
std::vector<int> number_pieces(const LabelRuns& runs, Connectivity connectivity);

// `numbers` are those of number_pieces().
TilePieces measure_pieces(const LabelRuns& runs, std::span<const int> numbers, const Box& box);

struct Components {
  // For each piece of the tile with this box, its component's index in `list`.
  std::span<const int64_t> of_pieces(const Box& tile) const {
    const auto [first, count] = tiles.at(tile.origin);
    return std::span(indices).subspan(first, count);
  }

  std::vector<Component> list;                        // in the order of their first voxels
  std::vector<int64_t> indices;                       // for the pieces of all tiles
  std::map<Extent, std::pair<size_t, size_t>> tiles;  // by origin: where its pieces start, and their number
};

// Its memory grows with the pieces and not with the voxels: a tile's border is kept only until the tiles
// around it have come.
class ComponentJoiner {
 public:
  ComponentJoiner(const Extent& volume, const AxisFlags& periodic, Connectivity connectivity);

  // The tiles may be any boxes that do not overlap. One thread at a time may call this.
  void add(TilePieces tile);

  // About how much memory it holds.
  size_t bytes() const;

  Components finish() &&;

 private:
  struct OpenTile {
    TilePieces tile;  // without its pieces
    int64_t first_piece;
    int64_t awaited;  // the voxels next to it that no tile has covered yet
  };

  void join(OpenTile& a, OpenTile& b, const Extent& shift);

  Box reachable_;               // the volume, and a voxel more at each end of a periodic axis
  std::vector<Extent> shifts_;  // to the volume itself, and to its periodic images
  Connectivity connectivity_;
  std::list<OpenTile> open_;
  std::vector<int64_t> parents_;  // the pieces as a union-find forest
  Components found_;              // whose list has the pieces until the end
};

}  // namespace ag
