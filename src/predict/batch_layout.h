// How a batch of files shares the cores and the memory: its threads, its tiles and its cache.
#pragma once

#include <map>

#include "compile/inference.h"
#include "device/device.h"
#include "planner/cut_cost.h"

namespace ag {

// What a command wants of each tile.
struct TileNeeds {
  bool operator==(const TileNeeds&) const = default;

  // Whether resampled planes are stored on the file's grid. One model's labels can do without.
  bool holds_resampled_planes(size_t models) const { return planes || !labels || models > 1; }

  bool planes = true;
  bool labels = false;
  bool spread = false;
  int overlap = 0;            // voxels around the tile that are predicted too
  size_t voxel_bytes = 0;     // that the command takes while it handles one
  size_t worker_bytes = 0;    // and beside that, whatever the tile's size
  size_t reserved_bytes = 0;  // that it takes whatever the tiles
  bool ignores_tiling =
      false;  // whether its result has the same bits for any tiles, as sums over them do not
};

struct LayoutRequest {
  std::span<const Model> models;
  std::span<const Element> precisions;
  std::span<BatchFile> files;
  TileNeeds needs;
  AxisFlags flips;
  std::optional<Extent> tile;  // forced
  size_t kept_bytes = 0;       // a plan up to this size will be used again and again

  int views() const { return static_cast<int>(models.size()) << std::ranges::count(flips, true); }
};

struct ModelLayout {
  TileCapacity capacity;
  std::optional<CutNetwork> cut;
  std::map<FileShape, CoarseTiles> coarse_tiles;  // of the shapes that go through the cut network
};

struct BatchLayout {
  Workers workers{};
  std::map<FileShape, Extent> tile_sizes;
  std::vector<ModelLayout> models;
  Prediction::Form form{};
  size_t plan_bytes = 0;  // of the executors and the workers, on the host and the device
  size_t cache_bytes = 0;
  int64_t tiles = 0;
};

// The quickest that fits. A file that does not fit by itself is failed, with the least memory that would do.
// If no file is left, that is refused.
BatchLayout lay_out(const LayoutRequest& request, const Device& device, const Context& context);

}  // namespace ag
