// How the ranks of an MPI job divide a batch, and how the tiles of a file that they share reach rank 0.
#pragma once

#include <mutex>

#include "predict/open_volume.h"

namespace ag {

// The owner of a file whose tiles all ranks share.
constexpr int kAllRanks = -1;

// The rank that owns each file. The largest files go first, each to the rank that has the fewest voxels so
// far. A file is shared if it has several tiles and is over a quarter of one rank's part of the batch.
std::vector<int> assign_owners(std::span<const BatchFile> files, const BatchLayout& layout, int ranks);

// The encoded tiles of a shared file that this rank has predicted, and not yet sent to rank 0.
class TileOutbox {
 public:
  using Receiver = std::function<void(int frame, int64_t tile, std::string_view encoded)>;

  // Any thread may call this.
  void add(int frame, int64_t tile, std::string encoded);

  void clear();

  // Empties the outboxes of all ranks, which must call this together. Rank 0 calls `receive` for each tile.
  void gather(const Context& context, const Receiver& receive);

 private:
  using Tiles = std::vector<std::tuple<int, int64_t, std::string>>;

  Tiles take();

  std::mutex mutex_;
  Tiles tiles_;
};

}  // namespace ag
