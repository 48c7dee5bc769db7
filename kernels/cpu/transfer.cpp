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

constexpr int kMostChildren = 8;

// Moves the channels of voxels that lie equally far apart, on both sides, into a chunk's result.
struct Move {
  int channels;
  int64_t source_step;
  int64_t result_step;
  int64_t share_step;
  int64_t ahead;  // from a source element to the one that the next row of cells will read
};

// What the first voxel of a move takes.
struct Term {
  const void* source;
  const float* share;  // optional
};

using Mover = void (*)(const Move& move, const Term* terms, int count, float* result);

// The sum of kTerms sources, each times its share. Reading them together keeps more requests to memory in
// flight than a pass for each would.
template <class T, int kWidth, int kTerms>
void sum_voxels(const Move& steps, const Term* given, int count, float* result) {
  const hn::CappedTag<float, kWidth> tag;
  const Move move = steps;
  constexpr float kOne = 1;
  const int64_t share_step = given->share ? move.share_step : 0;
  const T* sources[kTerms];
  const float* shares[kTerms];
#pragma GCC unroll 8
  for (int t = 0; t < kTerms; ++t) {
    sources[t] = static_cast<const T*>(given[t].source);
    shares[t] = given[t].share ? given[t].share : &kOne;
  }
  for (int v = 0; v < count; ++v, result += move.result_step) {
    decltype(hn::Zero(tag)) factors[kTerms];
#pragma GCC unroll 8
    for (int t = 0; t < kTerms; ++t) factors[t] = hn::Set(tag, shares[t][v * share_step]);
    for (int c = 0; c < move.channels; c += kWidth) {
      const int64_t at = v * move.source_step + c;
      auto sum = hn::Mul(factors[0], load_floats(tag, sources[0] + at));
#pragma GCC unroll 8
      for (int t = 0; t < kTerms; ++t) {
        hwy::Prefetch(sources[t] + at + move.ahead);
        if (t > 0) sum = hn::MulAdd(factors[t], load_floats(tag, sources[t] + at), sum);
      }
      hn::StoreU(sum, tag, result + c);
    }
  }
}

// A copy of one source, or zeros where its share is zero. The lanes beyond the channels are zeros too.
template <class T, int kWidth>
void copy_voxels(const Move& steps, const Term* term, int count, float* result) {
  const hn::CappedTag<float, kWidth> tag;
  const Move move = steps;
  const float* share = term->share;
  constexpr int64_t kLine = 64 / sizeof(T);
  for (int64_t at = 0; at < count * move.source_step; at += std::max(kLine, move.source_step))
    hwy::Prefetch(static_cast<const T*>(term->source) + at + move.ahead);
  for (int c = 0; c < move.channels; c += kWidth) {
    const auto used = hn::FirstN(tag, std::min(kWidth, move.channels - c));
    const T* from = static_cast<const T*>(term->source) + c;
    float* to = result + c;
#pragma GCC unroll 4
    for (int v = 0; v < count; ++v, from += move.source_step, to += move.result_step) {
      const auto kept =
          share ? hn::AndNot(hn::Eq(hn::Set(tag, share[v * move.share_step]), hn::Zero(tag)), used) : used;
      hn::StoreU(hn::IfThenElseZero(kept, load_floats(tag, from)), tag, to);
    }
  }
}

// No terms stand for a copy.
Mover mover_for(Element element, int width, int terms) {
  Mover mover = nullptr;
  with_element(element, [&]<class T>(T /*element*/) {
    with_power_of_two<kLanes>(width, [&](auto lanes) {
      constexpr int kWidth = lanes;
      with_power_of_two<kMostChildren>(terms, [&](auto count) {
        mover = terms == 0 ? copy_voxels<T, kWidth> : sum_voxels<T, kWidth, count>;
      });
    });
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
    // A fold heeds only a share of zero, which takes a mask.
    shares_ = op.folds && !(op.to_coarse ? op.from : op.grid)->masked ? nullptr : op.share;
    const int across = op.factor[2];
    move_ = {.channels = op.folds ? math::run_length(op) : pitch_,
             .source_step = op.input.pitch * (op.to_coarse ? across : 1),
             .result_step = pitch_ * (op.to_coarse ? 1 : across),
             // Without a mask, all children of a run of cells have the same share.
             .share_step = op.to_coarse && !op.from->masked ? 0 : across,
             .ahead = int64_t{op.input.pitch} * op.from->extent[2] * (op.to_coarse ? op.factor[1] : 1)};
    const Element element = op.input.element;
    for (int power = 0; power < std::ssize(movers_); ++power)
      movers_[power] =
          op.folds ? mover_for(element, fold_width(), 0) : mover_for(element, pitch_, 1 << power);
    if (op.folds && op.to_coarse && across == 2 && !shares_ && op.input.pitch == op.input.channels) {
      pair_move_ = move_;
      pair_move_.channels *= 2;
      pair_mover_ = mover_for(element, pair_move_.channels, 0);
    }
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
        const Term term = term_at(source, voxel + v);
        movers_[0](move_, &term, (count - v + across - 1) >> (across - 1), result + v * pitch_);
      }
      return count;
    }

    // The last cell of a row may have fewer children.
    const int first_child = math::first_child(grids.grid, grids.from, op_.factor, at)[2];
    if (count > 1 && first_child + count * op_.factor[2] > grids.from.extent[2]) --count;
    if (op_.folds) {
      const bool in_pairs = pair_mover_ && first_child + 1 < grids.from.extent[2];
      const Move& move = in_pairs ? pair_move_ : move_;
      for (int run = 0; run < voxel_count(op_.factor); run += in_pairs ? 2 : 1, result += move.channels) {
        const int64_t source = math::source_of_run(op_, grids, at, voxel, run);
        if (source == math::kZeros) {
          for (int v = 0; v < count; ++v) std::fill_n(result + v * pitch_, move.channels, 0.0F);
        } else {
          const Term term = term_at(source, source / op_.input.pitch);
          (in_pairs ? pair_mover_ : movers_[0])(move, &term, count, result);
        }
      }
    } else {
      Term terms[kMostChildren];
      unsigned children = 0;
      math::for_each_child(grids.grid, grids.from, op_.factor, at, [&](int64_t child) HWY_ATTR {
        terms[children++] = term_at(child * pitch_, child);
      });
      movers_[std::countr_zero(children)](move_, terms, count, result);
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

  AG_INLINE Term term_at(int64_t element, int64_t fine_voxel) const {
    const int64_t bytes = element * (op_.input.element == Element::fp32 ? 4 : 2);
    return {static_cast<const char*>(op_.input.data) + bytes, shares_ ? shares_ + fine_voxel : nullptr};
  }

  Transfer<Epilogue> op_;  // without its shares, which differ along a row
  const float* shares_;
  int pitch_;
  Move move_;
  std::array<Mover, 4> movers_{};  // for 1, 2, 4 and 8 terms
  // Where a cell's two children along x lie side by side in the source as they will in the result.
  Move pair_move_{};
  Mover pair_mover_ = nullptr;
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
