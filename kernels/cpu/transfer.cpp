// Restriction, prolongation, folding and their gradients. A chunk's values are gathered in L1, with vectors
// along the channels, and then finished by the epilogue.
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/transfer.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "kernels/cpu/bind.h"
#include "kernels/cpu/finish-inl.h"
#include "kernels/cpu/lookahead.h"
#include "kernels/math/transfer.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {
namespace {

// Moves the channels of voxels that lie equally far apart, on both sides, into a chunk's result.
struct Move {
  enum Kind { sets, adds, folds };  // the first two multiply by the share, and the last only heeds a zero

  int channels;
  int64_t source_step;
  int64_t result_step;
  int64_t share_step;
  int64_t ahead;  // from a source element to the one that the next row of cells will read
};

// `shares` is optional. The lanes beyond the channels are stored as zeros.
template <class T, int kWidth, Move::Kind kKind>
void move_voxels(const Move& steps, const void* source, const float* shares, int count, float* result) {
  const hn::CappedTag<float, kWidth> tag;
  const Move move = steps;
  for (int c = 0; c < move.channels; c += kWidth) {
    const auto used = hn::FirstN(tag, std::min(kWidth, move.channels - c));
    const T* from = static_cast<const T*>(source) + c;
    const float* share = shares;
    float* to = result + c;
#pragma GCC unroll 2
    for (int v = 0; v < count; ++v, from += move.source_step, to += move.result_step) {
      hwy::Prefetch(from + move.ahead);
      auto value = load_floats(tag, from);
      const auto factor = hn::Set(tag, shares ? *share : 1.0F);
      if (shares) share += move.share_step;
      if constexpr (kKind == Move::folds) {
        value = hn::IfThenElseZero(shares ? hn::AndNot(hn::Eq(factor, hn::Zero(tag)), used) : used, value);
      } else if constexpr (kKind == Move::adds) {
        value = hn::MulAdd(factor, value, hn::LoadU(tag, to));
      } else if (shares) {
        value = hn::Mul(factor, value);
      }
      hn::StoreU(value, tag, to);
    }
  }
}

using Mover = void (*)(const Move& move, const void* source, const float* shares, int count, float* result);

template <Move::Kind kKind>
Mover mover_for(Element element, int width) {
  Mover mover = nullptr;
  with_element(element, [&]<class T>(T /*element*/) {
    with_power_of_two<kLanes>(width, [&](auto lanes) { mover = move_voxels<T, lanes, kKind>; });
  });
  return mover;
}

// Within a row of the result, each voxel takes from the same places as the one before, one step further on.
// Towards the finer level that holds for every other voxel.
template <class Epilogue>
class Runs {
 public:
  explicit Runs(const Transfer<Epilogue>& op) : op_(op), pitch_(result_of(op.epilogue).pitch) {
    op_.share = nullptr;
    shares_ = op.share;
    const int across = op.factor[2];
    move_ = {.channels = op.folds ? math::run_length(op) : pitch_,
             .source_step = op.input.pitch * (op.to_coarse ? across : 1),
             .result_step = pitch_ * (op.to_coarse ? 1 : across),
             // Without a mask, all children of a run of cells have the same share.
             .share_step = op.to_coarse && !op.from->masked ? 0 : across,
             .ahead = int64_t{op.input.pitch} * op.from->extent[2] * (op.to_coarse ? op.factor[1] : 1)};
    const Element element = op.input.element;
    first_ =
        op.folds ? mover_for<Move::folds>(element, fold_width()) : mover_for<Move::sets>(element, pitch_);
    further_ = op.folds ? first_ : mover_for<Move::adds>(element, pitch_);
  }

  // Of `most` voxels from this position on, takes those that are alike, and returns their number.
  AG_INLINE int take(const math::PlaneGrids& grids, Extent at, int64_t voxel, int most, float* result) const {
    const int left = grids.grid.extent[2] - at[2];
    int count = std::min(most, left);
    if (!op_.to_coarse) {
      const int across = op_.factor[2];
      for (int v = 0; v < std::min(across, count); ++v, ++at[2]) {
        const int64_t source = op_.folds ? math::source_of_run(op_, grids, at, voxel + v, 0)
                                         : math::parent_of(grids.from, grids.grid, op_.factor, at) * pitch_;
        move(first_, source, voxel + v, (count - v + across - 1) >> (across - 1), result + v * pitch_);
      }
      return count;
    }

    // The last cell of a row may have fewer children.
    const int first_child = math::first_child(grids.grid, grids.from, op_.factor, at)[2];
    if (count > 1 && first_child + count * op_.factor[2] > grids.from.extent[2]) --count;
    if (op_.folds) {
      for (int run = 0; run < voxel_count(op_.factor); ++run, result += move_.channels) {
        const int64_t source = math::source_of_run(op_, grids, at, voxel, run);
        if (source != math::kZeros) move(first_, source, source / op_.input.pitch, count, result);
        for (int v = 0; source == math::kZeros && v < count; ++v) {
          std::fill_n(result + v * pitch_, move_.channels, 0.0F);
        }
      }
    } else {
      Mover mover = first_;
      math::for_each_child(grids.grid, grids.from, op_.factor, at, [&](int64_t child) HWY_ATTR {
        move(std::exchange(mover, further_), child * pitch_, child, count, result);
      });
    }
    return count;
  }

 private:
  // The widest vector that stays within a voxel on both sides. Towards the coarser level, the zeros with
  // which it follows one child's channels are overwritten by the next child's.
  int fold_width() const {
    const int coarse = op_.to_coarse ? pitch_ : op_.input.pitch;
    const int last_child = (static_cast<int>(voxel_count(op_.factor)) - 1) * move_.channels;
    int width = std::min(kLanes, pitch_of(move_.channels));
    while (last_child + round_up(move_.channels, width) > coarse) width /= 2;
    return width;
  }

  AG_INLINE void move(Mover mover, int64_t element, int64_t fine_voxel, int count, float* result) const {
    const int64_t bytes = element * (op_.input.element == Element::fp32 ? 4 : 2);
    mover(move_, static_cast<const char*>(op_.input.data) + bytes, shares_ ? shares_ + fine_voxel : nullptr,
          count, result);
  }

  Transfer<Epilogue> op_;  // without its shares, which differ along a row
  const float* shares_;
  int pitch_;
  Move move_;
  Mover first_;
  Mover further_;
};

template <class Epilogue>
void run_transfer(const Transfer<Epilogue>& op, const Team& team) {
  const Grid from = *op.from;
  const Grid grid = *op.grid;
  const Runs<Epilogue> runs(op);
  // With a skip, the result mostly overwrites what has just been read into the cache.
  const bool streaming = streams(grid, result_of(op.epilogue)) && !op.epilogue.skip;
  const Finisher<Epilogue> finish_rows = finisher_for(op.epilogue, streaming);
  const int pitch = result_of(op.epilogue).pitch;
  const int64_t chunks = grid.padded_voxels() / kChunk;
  const int64_t tasks = task_count(chunks, 4);
  team.run(tasks, [&](int64_t task, float* result) HWY_ATTR {
    const Range part = part_of(chunks, tasks, task);
    if (op.folds) std::fill_n(result, kChunk * pitch, 0.0F);  // for the padding channels
    Extent at = math::position_of(grid.extent, part.begin * kChunk);
    math::PlaneGrids grids(op, grid, from, at[0]);
    for (int64_t first = part.begin * kChunk; first < part.end * kChunk; first += kChunk) {
      Lookahead ahead;
      if (!streaming) ahead.add(op.epilogue, pitch, std::min(first + kChunk, grid.padded_voxels() - kChunk));
      ahead.fetch_rest();
      const auto count = static_cast<int>(std::min<int64_t>(kChunk, grid.voxels() - first));
      for (int v = 0; v < count;) {
        const int taken = runs.take(grids, at, first + v, count - v, result + v * pitch);
        v += taken;
        if ((at[2] += taken) < grid.extent[2]) continue;
        at = at[1] + 1 < grid.extent[1] ? Extent{at[0], at[1] + 1, 0} : Extent{at[0] + 1, 0, 0};
        if (grid.batch > 1) grids = {op, grid, from, at[0]};
      }
      std::fill(result + count * pitch, result + kChunk * pitch, 0.0F);
      finish_rows(op.epilogue, result, first * pitch, kChunk * pitch);
    }
    if (streaming) hwy::FlushStream();
  });
}

Program bind_transfer(const TransferOperation& operation, Team& team) {
  return std::visit(
      [&](const auto& op) -> Program {
        team.reserve(0, size_t{kChunk} * result_of(op.epilogue).pitch);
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
