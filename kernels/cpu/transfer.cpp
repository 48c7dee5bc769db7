// Restriction, prolongation, folding and their gradients. A chunk's values are gathered in L1, with vectors
// along the channels, and then finished by the epilogue.
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/transfer.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/bind.h"
#include "kernels/cpu/finish-inl.h"
#include "kernels/cpu/lookahead.h"
#include "kernels/math/transfer.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {
namespace {

// Calls body(grids, position, voxel, its place in the chunk's result), and finishes each chunk.
template <class Epilogue, class Body>
AG_INLINE void for_each_voxel(const Transfer<Epilogue>& op, int pitch, Range voxels, float* result,
                              const Body& body) {
  const Grid from = *op.from;
  const Grid grid = *op.grid;
  math::PlaneGrids grids(op, grid, from, 0);
  for (int64_t first = voxels.begin; first < voxels.end; first += kChunk) {
    Lookahead ahead;
    if (first + kChunk < voxels.end) ahead.add(op.epilogue, pitch, first + kChunk);
    Lookahead::Cursor cursor;
    const auto count = static_cast<int>(std::min<int64_t>(kChunk, grid.voxels() - first));
    for (int v = 0; v < count;) {
      const auto [z, y, first_x] = math::position_of(grid.extent, first + v);
      if (grid.batch > 1) grids = {op, grid, from, z};
      for (int x = first_x, end = std::min(grid.extent[2], x + count - v); x < end; ++x, ++v) {
        for (int c = 0; c < pitch; c += kLanes) {
          ahead.fetch_line(cursor);
          ahead.fetch_line(cursor);
        }
        body(grids, Extent{z, y, x}, first + v, result + v * pitch);
      }
    }
    std::fill(result + count * pitch, result + kChunk * pitch, 0.0F);
    finish_run<false>(op.epilogue, result, first * pitch, kChunk * pitch);
  }
}

// kPitch is 0 for any pitch of more than a vector.
template <class T, int kPitch, bool kToCoarse, class Epilogue>
HWY_FLATTEN void sum_range(Transfer<Epilogue> op, Range voxels, float* result) {
  constexpr int kWidth = kPitch > 0 ? kPitch : kLanes;
  const hn::CappedTag<float, kWidth> tag;
  op.to_coarse = kToCoarse;
  const int pitch = kPitch > 0 ? kPitch : op.input.pitch;
  const auto* input = static_cast<const T*>(op.input.data);
  for_each_voxel(op, pitch, voxels, result,
                 [&](const math::PlaneGrids& grids, const Extent& at, int64_t voxel, float* sums) HWY_ATTR {
                   for (int c = 0; c < pitch; c += kWidth) {
                     auto sum = hn::Zero(tag);
                     math::for_each_term(op, grids, at, voxel, [&](float factor, int64_t source) HWY_ATTR {
                       sum = hn::MulAdd(hn::Set(tag, factor), load_floats(tag, input + source * pitch + c),
                                        sum);
                     });
                     hn::Store(sum, tag, sums + c);
                   }
                 });
}

// Towards the finer level, kWidth divides the length of a run. Towards the coarser one it divides the input's
// pitch, so a run may be followed by the input's padding, which is zero, until the next run overwrites that.
template <class T, int kWidth, bool kToCoarse, class Epilogue>
HWY_FLATTEN void fold_range(Transfer<Epilogue> op, Range voxels, float* result) {
  const hn::CappedTag<float, kWidth> tag;
  op.to_coarse = kToCoarse;
  const int length = math::run_length(op);
  const int runs = kToCoarse ? static_cast<int>(voxel_count(op.factor)) : 1;
  const int pitch = result_of(op.epilogue).pitch;
  const auto* input = static_cast<const T*>(op.input.data);
  std::fill_n(result, kChunk * pitch, 0.0F);  // for the padding channels
  for_each_voxel(op, pitch, voxels, result,
                 [&](const math::PlaneGrids& grids, const Extent& at, int64_t voxel, float* to) HWY_ATTR {
                   for (int run = 0; run < runs; ++run, to += length) {
                     const int64_t source = math::source_of_run(op, grids, at, voxel, run);
                     for (int c = 0; c < length; c += kWidth) {
                       hn::StoreU(
                           source == math::kZeros ? hn::Zero(tag) : load_floats(tag, input + source + c), tag,
                           to + c);
                     }
                   }
                 });
}

template <class T, bool kToCoarse, class Epilogue>
void run_range(const Transfer<Epilogue>& op, Range voxels, float* result) {
  if (op.folds) {
    const int length = math::run_length(op);
    return with_power_of_two<kLanes>(kToCoarse ? op.input.pitch : length & -length, [&](auto width) HWY_ATTR {
      fold_range<T, width, kToCoarse>(op, voxels, result);
    });
  }
  with_power_of_two<2 * kLanes>(op.input.pitch, [&](auto pitch) HWY_ATTR {
    sum_range<T, (pitch > kLanes ? 0 : pitch), kToCoarse>(op, voxels, result);
  });
}

template <class T, class Epilogue>
void run_transfer(const Transfer<Epilogue>& op, const Team& team) {
  const int64_t chunks = op.grid->padded_voxels() / kChunk;
  const int64_t tasks = task_count(chunks, 4);
  team.run(tasks, [&](int64_t task, float* scratch) HWY_ATTR {
    const Range part = part_of(chunks, tasks, task);
    const auto range = op.to_coarse ? run_range<T, true, Epilogue> : run_range<T, false, Epilogue>;
    range(op, {part.begin * kChunk, part.end * kChunk}, scratch);
  });
}

Program bind_transfer(const TransferOperation& operation, Team& team) {
  return std::visit(
      [&](const auto& op) -> Program {
        team.reserve(0, size_t{kChunk} * result_of(op.epilogue).pitch + kLanes);
        Program program;
        with_element(op.input.element,
                     [&]<class T>(T /*element*/) { program = [op, &team] { run_transfer<T>(op, team); }; });
        return program;
      },
      operation);
}

}  // namespace
}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ag::cpu {

HWY_EXPORT(bind_transfer);

Program bind(const TransferOperation& operation, Team& team) {
  return HWY_DYNAMIC_DISPATCH(bind_transfer)(operation, team);
}

}  // namespace ag::cpu
#endif
