// The programs that run a network on one tile at a time: whole, or as the three parts of a cut network.
#pragma once

#include "compile/cut.h"
#include "compile/plan.h"
#include "data/tiles.h"

namespace ag {

// A tensor or a mask over all cells of a volume, in host memory. Its values are as the back end stores them,
// so they are rounded no more than in one pass.
struct CellArray {
  CellArray() = default;
  CellArray(const Extent& cells, int bytes_of_each)
      : extent(cells), cell_bytes(bytes_of_each), bytes(voxel_count(cells) * bytes_of_each) {}

  Extent extent{};
  int cell_bytes = 0;
  std::vector<uint8_t> bytes;
};

// Of one cell of a tensor.
int cell_bytes_of(int channels, Element element);

// The cells that a box of voxels touches.
Box cells_of(const Box& box, const Extent& cell);

// Of the whole network and of each part. It is zero for those that no volume goes through.
struct TileCapacity {
  int64_t largest_window() const { return std::max({whole.finest(), down.finest(), up.finest()}); }

  Capacity whole{};
  Capacity down{};
  Capacity coarse{};
  Capacity up{};
};

// The host memory in which windows of cells wait on their way to and from a GPU.
double staged_cell_bytes(const CutNetwork& cut, Element element, const TileCapacity& capacity);

// Memory of a back end that the host fills with one window of a CellArray at a time.
class CellWindow {
 public:
  CellWindow(Runtime& runtime, int64_t capacity, int cell_bytes);

  uint8_t* data() const { return data_; }

  // The tile is in cells. Returns the host's view of the window.
  std::span<const uint8_t> fill(const CellArray& array, const Tile& tile);

 private:
  Backend& backend_;
  uint8_t* data_;
  std::vector<uint8_t> staged_;
};

// Runs the first two parts.
class CoarsePrograms {
 public:
  CoarsePrograms(Runtime& whole, const CutNetwork& cut, const TileCapacity& capacity, const Tensor& weights);

  // These write the counted part of the sample, or the kept part of the tile, to `origin` in `result`.
  void run_down(const Sample& sample, const Extent& origin, CellArray& result);
  void run_coarse(const CellArray& input, const CellArray& mask, const Tile& tile, const Extent& origin,
                  CellArray& result);

 private:
  struct Part {
    void compile(Plan& plan, const Tensor& input);

    Runtime runtime;
    Program program;
    Tensor output;
    GridId output_grid{};
  };

  void run(Part& part, const Sample& sample, const Box& kept, const Extent& origin, CellArray& result);

  Part down_;
  Part coarse_;
  CellWindow input_;
  CellWindow mask_;
  std::vector<uint8_t> downloaded_;
};

// A tensor of the runtime's precision, in a window's memory.
Tensor tensor_in(const CellWindow& window, int channels, Element element);

// All of them on one back end. They share the weights and the memory of the whole network's runtime. `Last`
// is Prediction or Scoring, and `arguments` are those of its constructor that follow the capacity.
template <class Last>
class TilePrograms {
 public:
  template <class... Arguments>
  TilePrograms(Runtime& runtime, const std::optional<CutNetwork>& cut, const TileCapacity& capacity,
               const Tensor& weights, const Arguments&... arguments) {
    if (capacity.whole.finest() > 0) whole_.emplace(runtime, capacity.whole, arguments...);
    if (!cut || capacity.up.finest() == 0) return;
    // The last part is planned first, since the others mostly fit in its memory.
    const int channels = cut->coarse.outputs();
    up_runtime_.emplace(runtime, cut->up, 0);
    window_.emplace(runtime, capacity.up[cut->up.grid_table().whole(cut->level)],
                    cell_bytes_of(channels, runtime.element()));
    up_.emplace(*up_runtime_, capacity.up, arguments..., tensor_in(*window_, channels, runtime.element()));
    coarse_.emplace(runtime, *cut, capacity, weights);
  }

  CoarsePrograms& coarse() { return *coarse_; }

  // The program for this tile's window: the whole network if the volume has no coarse result, or else the
  // last part.
  Last& last_for(const Tile& tile, const CellArray& coarse_result) {
    if (coarse_result.bytes.empty()) return *whole_;
    const Extent& cell = up_runtime_->network().cell();
    window_->fill(coarse_result, {cells_of(tile.window, cell), cells_of({tile.split}, cell).origin,
                                  cells_of({tile.gap}, cell).origin});
    return *up_;
  }

 private:
  std::optional<Last> whole_;
  std::optional<Runtime> up_runtime_;
  std::optional<CellWindow> window_;
  std::optional<Last> up_;
  std::optional<CoarsePrograms> coarse_;
};

}  // namespace ag
