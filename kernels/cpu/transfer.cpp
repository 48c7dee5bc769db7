// Restriction, prolongation and their gradients. A chunk's sums are made in L1, with vectors along the
// channels, and then finished by the tail.
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/transfer.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/bind.h"
#include "kernels/cpu/finish-inl.h"
#include "kernels/math/transfer.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {
namespace {

template <int kWidth, class Tail>
void transfer_range(const Transfer<Tail> op, Range voxels, float* result) {
  const hn::CappedTag<float, kWidth> tag;
  const Extent from = op.from->extent;
  const Grid grid = *op.grid;
  const int pitch = op.input.pitch;
  Extent position = math::position_of(grid.extent, voxels.begin);
  for (int64_t first = voxels.begin; first < voxels.end; first += kChunk) {
    const auto count = static_cast<int>(std::min<int64_t>(kChunk, grid.voxels() - first));
    for (int v = 0; v < count; ++v, math::step_position(grid.extent, position)) {
      for (int c = 0; c < pitch; c += kWidth) {
        auto sum = hn::Zero(tag);
        math::for_each_term(op, from, position, first + v, [&](float factor, int64_t source) HWY_ATTR {
          sum = hn::MulAdd(hn::Set(tag, factor), hn::Load(tag, op.input.floats() + source * pitch + c), sum);
        });
        hn::Store(sum, tag, result + v * pitch + c);
      }
    }
    std::fill(result + count * pitch, result + kChunk * pitch, 0.0F);
    finish_run<false>(op.tail, result, first * pitch, kChunk * pitch);
  }
}

template <class Tail>
void run_transfer(const Transfer<Tail>& op, const Team& team) {
  const int64_t chunks = op.grid->padded_voxels() / kChunk;
  const int64_t tasks = task_count(chunks, 16);
  team.run(tasks, [&](int64_t task, float* scratch) HWY_ATTR {
    const Range part = part_of(chunks, tasks, task);
    with_power_of_two<kLanes>(op.input.pitch, [&](auto width) HWY_ATTR {
      transfer_range<width>(op, {part.begin * kChunk, part.end * kChunk}, scratch);
    });
  });
}

Program bind_transfer(const TransferOperation& operation, Team& team) {
  return std::visit(
      [&](const auto& op) -> Program {
        team.reserve(0, size_t{kChunk} * op.input.pitch);
        return [op, &team] { run_transfer(op, team); };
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
