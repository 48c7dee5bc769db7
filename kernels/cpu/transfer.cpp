// Restriction, prolongation and their gradients. A chunk's sums are made in L1, with vectors along the
// channels, and then finished by the epilogue.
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

// kPitch is 0 for any pitch of more than a vector.
template <class T, int kPitch, bool kToCoarse, class Epilogue>
HWY_FLATTEN void transfer_range(Transfer<Epilogue> op, Range voxels, float* result) {
  constexpr int kWidth = kPitch > 0 ? kPitch : kLanes;
  const hn::CappedTag<float, kWidth> tag;
  op.to_coarse = kToCoarse;
  const Grid from = *op.from;
  const Grid grid = *op.grid;
  math::PlaneGrids grids(op, grid, from, 0);
  const int pitch = kPitch > 0 ? kPitch : op.input.pitch;
  for (int64_t first = voxels.begin; first < voxels.end; first += kChunk) {
    Lookahead ahead;
    if (first + kChunk < voxels.end) ahead.add(op.epilogue, pitch, first + kChunk);
    Lookahead::Cursor cursor;
    const auto count = static_cast<int>(std::min<int64_t>(kChunk, grid.voxels() - first));
    for (int v = 0; v < count;) {
      const auto [z, y, first_x] = math::position_of(grid.extent, first + v);
      if (grid.batch > 1) grids = {op, grid, from, z};
      for (int x = first_x, end = std::min(grid.extent[2], x + count - v); x < end; ++x, ++v) {
        for (int c = 0; c < pitch; c += kWidth) {
          ahead.fetch_line(cursor);
          ahead.fetch_line(cursor);
          auto sum = hn::Zero(tag);
          math::for_each_term(op, grids, {z, y, x}, first + v, [&](float factor, int64_t source) HWY_ATTR {
            sum =
                hn::MulAdd(hn::Set(tag, factor),
                           load_floats(tag, static_cast<const T*>(op.input.data) + source * pitch + c), sum);
          });
          hn::Store(sum, tag, result + v * pitch + c);
        }
      }
    }
    std::fill(result + count * pitch, result + kChunk * pitch, 0.0F);
    finish_run<false>(op.epilogue, result, first * pitch, kChunk * pitch);
  }
}

template <class T, class Epilogue>
void run_transfer(const Transfer<Epilogue>& op, const Team& team) {
  const int64_t chunks = op.grid->padded_voxels() / kChunk;
  const int64_t tasks = task_count(chunks, 4);
  team.run(tasks, [&](int64_t task, float* scratch) HWY_ATTR {
    const Range part = part_of(chunks, tasks, task);
    with_power_of_two<2 * kLanes>(op.input.pitch, [&](auto pitch) HWY_ATTR {
      constexpr int kPitch = pitch > kLanes ? 0 : pitch;
      const auto range = op.to_coarse ? transfer_range<T, kPitch, true, Epilogue>
                                      : transfer_range<T, kPitch, false, Epilogue>;
      range(op, {part.begin * kChunk, part.end * kChunk}, scratch);
    });
  });
}

Program bind_transfer(const TransferOperation& operation, Team& team) {
  return std::visit(
      [&](const auto& op) -> Program {
        team.reserve(0, size_t{kChunk} * op.input.pitch);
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
