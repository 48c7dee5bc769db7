// The labels of one volume, where those of a tile depend on all the others.
#pragma once

#include "data/clean_up.h"
#include "predict/predictor.h"

namespace ag {

// They are held, compressed, until the last tile has come. Several threads may call each of these at once,
// but for settle().
class HeldLabels {
 public:
  virtual ~HeldLabels() = default;

  // Runs on the rank that predicted the tile. Returns what add() needs of it.
  virtual std::string encode(const Box& tile, const TileResult& result) const = 0;
  virtual void add(int64_t index, std::string_view encoded) = 0;

  // After the last add().
  virtual void settle() = 0;

  // After that, sets the result's box, and its labels or objects.
  virtual void fill(int64_t index, TileResult& result) const = 0;
};

// The volume and the model must outlive it, and the volume is refused if they take over `most_bytes`.
struct HeldLabelsRequest {
  const Model& model;
  const Volume& volume;
  Partition tiles;
  int overlap;  // the voxels around a tile that fill() gives too
  size_t most_bytes;
};

// Classes, less the components that the rule drops.
std::unique_ptr<HeldLabels> hold_to_clean_up(const HeldLabelsRequest& request, const ComponentRule& rule);

// Objects, from the probabilities of interiors and rims.
std::unique_ptr<HeldLabels> hold_to_find_objects(const HeldLabelsRequest& request);

}  // namespace ag
