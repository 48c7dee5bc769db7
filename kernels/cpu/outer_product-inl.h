// The weight gradient of one chunk: the gathered rows^T @ a tensor, summed into strips of that tensor's
// channels. In bf16 a lane holds two voxels, half a chunk apart, so both sides are paired up first.
#if defined(AG_CPU_OUTER_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_OUTER_PRODUCT_INL_H
#undef AG_CPU_OUTER_PRODUCT_INL_H
#else
#define AG_CPU_OUTER_PRODUCT_INL_H
#endif

#include "kernels/cpu/layer_layout.h"
#include "kernels/cpu/lookahead.h"
#include "kernels/cpu/strips-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

inline constexpr int kOuterSums = kHas32Registers ? 16 : 8;

// Vector `index` of a strip's channels, each of which fills its lanes.
template <int kWidth>
AG_INLINE Vector spread(const float* channels, int index) {
  constexpr unsigned kFold = fold_for(kWidth);
  const Floats tag;
  if constexpr (kFold == 1) {
    return hn::Load(tag, channels + index * kLanes);
  } else if constexpr (kFold == kLanes) {
    return hn::Set(tag, channels[index]);
  } else if constexpr (kFold == 2) {
    return index == 0 ? hn::DupEven(hn::Load(tag, channels)) : hn::DupOdd(hn::Load(tag, channels));
  } else {
    const Bits lanes = (lane_numbers() >> 2) * 2U + static_cast<uint32_t>(index);
    return hn::TableLookupLanes(hn::ZeroExtendVector(tag, hn::Load(hn::Half<Floats>(), channels)),
                                hn::IndicesFromVec(tag, lanes.raw));
  }
}

// totals[k][c] += sum over the chunk's voxels v of columns[v][k] * other[v][c], for one register tile. A
// small tile has several sums for each total, so that no multiply waits for the one before.
template <class T, int kWidth, int kColumns>
HWY_NOINLINE void add_outer_tile(const float* columns, ptrdiff_t row_step, const float* other,
                                 ptrdiff_t pitch, float* totals, Lookahead& ahead) {
  constexpr int kFold = fold_for(kWidth);
  constexpr int kVectors = kWidth * kFold / kLanes;
  constexpr int kTotals = kColumns / kFold * kVectors;
  constexpr int kChains = std::clamp(kOuterSums / kTotals, 1, 8);
  const Floats tag;
  Lookahead::Cursor cursor = ahead.cursor;
  Vector sums[kChains * kTotals];
#pragma GCC unroll 16
  for (Vector& sum : sums) sum = hn::Zero(tag);
#pragma GCC unroll 1
  for (int v = 0; v < kChunk / kPack<T>; v += kChains) {
    ahead.fetch_line(cursor);
#pragma GCC unroll 8
    for (int chain = 0; chain < kChains; ++chain, columns += row_step, other += pitch) {
      Vector factors[kVectors];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) factors[j] = spread<kWidth>(other, j);
#pragma GCC unroll 16
      for (int i = 0; i < kTotals; ++i) {
        Vector& sum = sums[chain * kTotals + i];
        sum = multiply_add<T>(repeat<kFold>(columns + i / kVectors * kFold), factors[i % kVectors], sum);
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kTotals; ++i) {
    Vector total = hn::Load(tag, totals + i * kLanes);
#pragma GCC unroll 8
    for (int chain = 0; chain < kChains; ++chain) total = hn::Add(total, sums[chain * kTotals + i]);
    hn::Store(total, tag, totals + i * kLanes);
  }
  ahead.cursor = cursor;
}

// The smallest tile that covers `depth` columns, or else the one of kColumns.
template <class T, int kWidth, int kColumns, class... Arguments>
AG_INLINE void add_outer_columns(int depth, Arguments&&... arguments) {
  constexpr int kFewer = kColumns - std::max(kLeastColumns, fold_for(kWidth));
  if constexpr (kFewer > 0) {
    if (depth <= kFewer) return add_outer_columns<T, kWidth, kFewer>(depth, arguments...);
  }
  add_outer_tile<T, kWidth, kColumns>(arguments...);
}

// Pairs each of a chunk's first half of rows with one of its second half, kWidth lanes at a time.
template <int kWidth>
AG_INLINE void pair_up(const Bfloat* rows, ptrdiff_t pitch, float* pairs) {
  const hn::CappedTag<float, kWidth> tag;
  const hn::RebindToUnsigned<decltype(tag)> words;
  const hn::Repartition<uint16_t, decltype(tag)> halves;
  // Interleaving works within blocks of four lanes. This gives each block two lanes of either half.
  const auto lane = hn::Iota(words, 0);
  const auto order =
      hn::Add(hn::Add(hn::ShiftLeft<1>(hn::ShiftRight<2>(lane)), hn::And(lane, hn::Set(words, 1))),
              hn::Mul(hn::And(lane, hn::Set(words, 2)), hn::Set(words, kWidth / 4)));
  const auto load = [&](const Bfloat* from) HWY_ATTR {
    const auto values = hn::LoadU(tag, reinterpret_cast<const float*>(from));
    return hn::BitCast(halves, hn::TableLookupLanes(values, hn::IndicesFromVec(tag, order)));
  };
  const ptrdiff_t half = kChunk / 2 * pitch;
#pragma GCC unroll 3
  for (ptrdiff_t i = 0; i < half; i += 2 * kWidth) {
    const auto first = load(rows + i);
    const auto second = load(rows + half + i);
    hn::Store(hn::BitCast(tag, hn::InterleaveLower(halves, first, second)), tag, pairs + i);
    hn::Store(hn::BitCast(tag, hn::InterleaveUpper(halves, first, second)), tag, pairs + i + kWidth);
  }
}

// A chunk's rows of floats stay where they are. Others are paired up in `room`.
AG_INLINE const float* as_lanes(const float* rows, ptrdiff_t /*pitch*/, float* /*room*/) { return rows; }

template <class T>
AG_INLINE const float* as_lanes(const T* rows, ptrdiff_t pitch, float* room) {
  pitch < kLeastColumns ? pair_up<4>(rows, pitch, room) : pair_up<kLanes>(rows, pitch, room);
  return room;
}

// Floats for add_outer_product to work in.
inline size_t outer_product_room(const PanelLayout& layout, const Strips& strips) {
  return size_t{kChunk / 2} *
         (round_up(layout.source_pitch(), kChannelBlock) + round_up(strips.pitch(), kChannelBlock));
}

// totals += rows^T @ voxels (kChunk, channels).
template <class T>
void add_outer_product(const Rows& rows, const T* voxels, const Strips& strips, float* room, float* totals,
                       Lookahead& ahead) {
  const int pitch = strips.pitch();
  const float* other =
      as_lanes(voxels, pitch, room + kChunk / 2 * round_up<ptrdiff_t>(rows.pitch, kChannelBlock));
  for (const ColumnRun& run : rows.runs) {
    const float* columns = as_lanes(static_cast<const T*>(run.values), rows.pitch, room);
    for (int strip = 0; strip < strips.end();) {
      with_power_of_two<kStrip>(strips.end() - strip, [&](auto width) HWY_ATTR {
        constexpr int kColumns = std::min(kChannelBlock, kOuterSums * kLanes / width);
        float* sums = totals + strips.offset_of(strip) + run.first_column * width;
        for (int k = 0; k < run.depth; k += kColumns) {
          add_outer_columns<T, width, kColumns>(run.depth - k, columns + k, rows.pitch, other + strip, pitch,
                                                sums + k * width, ahead);
        }
        strip += width;
      });
    }
  }
}

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
