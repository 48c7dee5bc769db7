// The tiles in which a run scores its validation volumes.
#pragma once

#include "planner/cut_cost.h"
#include "train/file_grid_scoring.h"

namespace ag {

// Tiles set the order of summation, so they follow the config and the volumes' masks and extents alone, and
// never the memory at hand.
class ValidationTiles {
 public:
  // Later calls may be given any volume of the two lists.
  ValidationTiles(const Model& model, std::span<const Volume> parts, std::span<const Volume> wholes,
                  int64_t patch_voxels);

  // The part of the volume that is scored. Its tiles, and the boxes that are read for it, count from its
  // origin.
  Box box_of(const Volume& volume) const;

  // If the volume goes through the cut network, these are the tiles of its last pass.
  std::vector<Tile> tiles_of(const Volume& volume) const;

  // A volume that is resampled, or whose objects are to be found, is scored from its probabilities instead,
  // in these boxes of its file's grid. They ask for boxes of the model's, which tile_around() gives their
  // halos.
  bool is_scored_on_host(const Volume& volume) const { return volume.resampling || finds_objects_; }
  Partition file_tiles_of(const Volume& volume) const;
  Tile tile_around(const Volume& volume, const Box& box) const;
  bool needs_outputs() const { return needs_outputs_; }  // for any such volume, or to decode them

  // The voxels of a forward pass that takes about as long as scoring the volume.
  double cost_of(const Volume& volume) const;

  const std::optional<CutNetwork>& cut() const { return cut_; }
  const TileCapacity& capacity() const { return capacity_; }

  // What the volume's tiles need of the coarse levels; empty unless it goes through the cut network. `read`
  // gives boxes of its input. All ranks must call this together.
  CellArray coarse_result(const Volume& volume, const std::function<void(const Box&, Block&)>& read,
                          TilePrograms<ValidationProgram>& programs, Feeder& feeder, Element element,
                          const Ranks& ranks) const;

  // What the tensors at the cut and the resampling take of host memory, at most.
  size_t host_bytes(Element element) const;

 private:
  struct Sizes {
    Extent last;
    std::optional<CoarseTiles> first;  // if it goes through the cut network
  };

  void choose(const std::map<Extent, int>& volumes, int64_t most_voxels, Element element);

  Network network_;
  bool finds_objects_;
  std::optional<CutNetwork> cut_;
  std::map<Extent, Sizes> sizes_;  // by the extent of a volume's box
  TileCapacity capacity_;
  bool needs_outputs_ = false;
  size_t resampling_bytes_ = 0;
};

}  // namespace ag
