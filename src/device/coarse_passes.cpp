#include "device/coarse_passes.h"

#include <atomic>
#include <future>

#include "base/error.h"
#include "base/parallel.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

// Calls body(box, the worker's block) for this rank's boxes.
void for_each_own_box(const Partition& boxes, const CoarseJob& job, const Ranks& ranks, const Stop& stop,
                      const std::function<void(const Box&, Block&)>& body) {
  std::atomic<int64_t> next = ranks.rank();
  const auto work = [&] {
    const ThreadScope threads(job.threads);
    Block block;
    try {
      for (int64_t i = 0; (i = next.fetch_add(ranks.size())) < boxes.count();) {
        stop.throw_if_requested();
        body(boxes.at(i), block);
      }
    } catch (...) {
      next = boxes.count();
      throw;
    }
  };
  const std::string own_error = input_error_of([&] {
    std::vector<std::future<void>> others(std::min<int64_t>(job.workers, boxes.count()) - 1);
    for (std::future<void>& other : others) other = std::async(std::launch::async, work);
    work();
    for (std::future<void>& other : others) other.get();
  });
  const std::string error = std::ranges::max(ranks.all_gather(own_error));
  if (!error.empty()) throw InputError(error);
}

// Gives all ranks the boxes that each has filled. They go a plane at a time, which keeps messages small.
void share_boxes(const Partition& boxes, const Ranks& ranks, CellArray& array) {
  for (int64_t first = 0; ranks.size() > 1 && first < boxes.count(); first += ranks.size()) {
    for (int z = 0; z < std::min(boxes.size[0], boxes.volume[0]); ++z) {
      const auto plane_of = [&](int rank) -> Box {
        const Box box = first + rank < boxes.count() ? boxes.at(first + rank) : Box{};
        if (z >= box.extent[0]) return {};
        return {{box.origin[0] + z, box.origin[1], box.origin[2]}, {1, box.extent[1], box.extent[2]}};
      };
      const Box own = plane_of(ranks.rank());
      CellArray sent(own.extent, array.cell_bytes);
      copy_box(array.bytes.data(), array.extent, own, sent.bytes.data(), own.extent, {}, array.cell_bytes);
      for (int rank = 0; const std::vector<uint8_t>& bytes : ranks.all_gather(sent.bytes)) {
        const Box plane = plane_of(rank++);
        copy_box(bytes.data(), plane.extent, {.extent = plane.extent}, array.bytes.data(), array.extent,
                 plane.origin, array.cell_bytes);
      }
    }
  }
}

// A cell exists if any of its voxels does. Those of the window's `kept` box start at `origin` in `mask`.
void mark_existing_cells(const Block& window, const Box& kept, const Extent& cell, const Extent& origin,
                         CellArray& mask) {
  const int length = kept.extent[2];
  for (int z = 0; z < kept.extent[0]; ++z) {
    for (int y = 0; y < kept.extent[1]; ++y) {
      const int64_t row =
          math::flat_index(window.extent, kept.origin[0] + z, kept.origin[1] + y, kept.origin[2]);
      uint8_t* exists = mask.bytes.data() + math::flat_index(mask.extent, origin[0] + z / cell[0],
                                                             origin[1] + y / cell[1], origin[2]);
      for (int first = 0; first < length; first += cell[2], ++exists) {
        for (int x = first; *exists == 0 && x < std::min(first + cell[2], length); ++x)
          *exists = window.exists(row + x) ? 1 : 0;
      }
    }
  }
}

}  // namespace

CellArray run_coarse_passes(const CutNetwork& cut, const CoarseJob& job, const Ranks& ranks,
                            const Stop& stop) {
  const Extent cells = cut.cells_in(job.volume);
  CellArray input(cells, cell_bytes_of(cut.coarse.inputs(), job.element));
  CellArray mask(cells, 1);
  const Tiling down{cut.down.reach(), cut.cell(), job.periodic};
  for_each_own_box({job.volume, job.tiles.down}, job, ranks, stop, [&](const Box& box, Block& window) {
    const Tile tile = down.around(box, job.volume);
    const Extent origin = cells_of(box, cut.cell()).origin;
    read_window(tile, job.volume, job.mirrored, window, job.read);
    mark_existing_cells(window, tile.kept, cut.cell(), origin, mask);
    job.compute([&](CoarsePrograms& programs, Feeder& feeder) {
      programs.run_down(feeder.sample(window, {}, tile), origin, input);
    });
    if (job.on_tile) job.on_tile(box);
  });
  for (CellArray* array : {&input, &mask}) share_boxes({cells, cut.cells_in(job.tiles.down)}, ranks, *array);

  CellArray result(cells, cell_bytes_of(cut.coarse.outputs(), job.element));
  const Tiling coarse{cut.coarse.reach(), cut.coarse.cell(), job.periodic};
  const Partition boxes{cells, job.tiles.coarse};
  for_each_own_box(boxes, job, ranks, stop, [&](const Box& box, Block& /*unused*/) {
    job.compute([&](CoarsePrograms& programs, Feeder& /*unused*/) {
      programs.run_coarse(input, mask, coarse.around(box, cells), box.origin, result);
    });
  });
  share_boxes(boxes, ranks, result);
  return result;
}

double coarse_bytes(const CutNetwork& cut, Element element, const Extent& volume, int results) {
  return static_cast<double>(voxel_count(cut.cells_in(volume))) *
         (cell_bytes_of(cut.coarse.inputs(), element) + 1 +
          results * cell_bytes_of(cut.coarse.outputs(), element));
}

}  // namespace ag
