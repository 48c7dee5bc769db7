// Finds a volume's objects from its predicted interiors and rims, a tile at a time. docs/objects.md has the
// method. The objects and their numbers are the same for any tiles in any order.
#pragma once

#include <mutex>

#include "data/box_index.h"
#include "data/clean_up.h"

namespace ag {

// In voxels of the volume.
struct ObjectRule {
  Extent steps{};            // that seeds grow along each axis
  int64_t least_seed = 1;    // a smaller interior is taken for rim
  int64_t least_object = 1;  // a smaller object is dropped, unless the volume's side cuts it
  int64_t least_apart =
      1;  // of the rim that no seed reaches, a smaller piece joins an object that it touches
};

// The objects of a volume, compressed. They are numbered from 1, in the order of their first voxels.
class ObjectMap {
 public:
  // For each voxel of the box: its object's number, or 0, or kUnknown. Any thread may call this.
  std::vector<int32_t> numbers_in(const Box& box) const;

 private:
  friend class ObjectFinder;

  // A run's label is a seed, or SeedGrowth::kMasked, or else -1 less a piece of unreached rim.
  struct Part {
    PackedRuns runs;
    std::vector<int32_t> piece_numbers;
  };

  std::vector<Part> parts_;
  BoxIndex index_;
  std::vector<int32_t> seed_numbers_;
};

class ObjectFinder {
 public:
  // A part of a tile that is small enough to work on at once. Its runs are packed in up to 27 boxes, so that
  // a neighbour can unpack just the side that it needs.
  struct Part {
    static auto fields(auto& self) { return std::tie(self.interiors, self.covers, self.seeds); }

    TilePieces interiors;
    std::vector<PackedRuns> covers;  // what is not background, as SeedGrowth::kUnreached or kMasked
    std::vector<PackedRuns> seeds;   // the interiors, with their pieces for labels
  };

  // What a thread takes for each voxel of its tile, and beside that.
  static constexpr size_t kVoxelBytes = 24;
  static constexpr size_t kThreadBytes = size_t{2} << 20U;

  // add() and finish() throw TooManyComponents if what is kept of the volume outgrows `most_bytes`.
  ObjectFinder(const ObjectRule& rule, const Grid& volume, size_t most_bytes);

  // Takes sure_interiors_and_rims() of the box. Any thread of any rank may call this.
  std::vector<Part> parts_of(std::span<const int16_t> classes, const Box& box) const;

  // The boxes of all calls must not overlap. What none covers is background. Any thread may call this.
  void add(std::vector<Part> parts);

  ObjectMap finish() &&;

 private:
  struct Tally;
  struct Grown;

  void require_room(const ComponentJoiner& joiner) const;
  size_t number_seeds();
  Grown grow(const Box& box, const BoxIndex& index) const;
  void include(Tally& tally, const Component& piece) const;
  std::vector<int32_t> number_objects(std::span<const Tally> tallies) const;

  ObjectRule rule_;
  Grid volume_;
  size_t most_bytes_;

  std::mutex mutex_;  // over all that follows
  ComponentJoiner interiors_;
  std::vector<Part> parts_;                  // of their interiors, only the boxes are left
  std::vector<std::vector<int32_t>> seeds_;  // for each part, the seed of each piece
  size_t kept_bytes_ = 0;
};

// Of a box that stands alone, as ObjectMap::numbers_in() gives them.
std::vector<int32_t> objects_in(std::span<const int16_t> classes, const Extent& extent,
                                const ObjectRule& rule);

}  // namespace ag
