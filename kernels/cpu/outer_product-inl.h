// The weight gradient of one chunk: panel^T @ a tensor, with vectors along that tensor's channels.
#if defined(AG_CPU_OUTER_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_OUTER_PRODUCT_INL_H
#undef AG_CPU_OUTER_PRODUCT_INL_H
#else
#define AG_CPU_OUTER_PRODUCT_INL_H
#endif

#include "kernels/cpu/lanes-inl.h"
#include "kernels/cpu/layer_layout.h"
#include "kernels/cpu/lookahead.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

// sums[k][c] += sum over the chunk's voxels v of columns[v][k] * other[v][c], for one register tile.
template <int kRows, int kVectors, int kWidth>
HWY_NOINLINE void add_outer_tile(const float* columns, const float* other, ptrdiff_t pitch, float* totals,
                                 Lookahead& ahead) {
  const hn::CappedTag<float, kWidth> tag;
  using Part = hn::Vec<decltype(tag)>;
  Lookahead::Cursor cursor = ahead.cursor;
  Part sums[kRows * kVectors];
#pragma GCC unroll 16
  for (Part& sum : sums) sum = hn::Zero(tag);
#pragma GCC unroll 1
  for (int v = 0; v < kChunk; ++v, columns += kChannelBlock, other += pitch) {
    ahead.fetch_line(cursor);
    Part factors[kVectors];
#pragma GCC unroll 2
    for (int j = 0; j < kVectors; ++j) factors[j] = hn::Load(tag, other + j * kWidth);
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      const Part value = hn::Set(tag, columns[row]);
#pragma GCC unroll 2
      for (int j = 0; j < kVectors; ++j) {
        sums[row * kVectors + j] = hn::MulAdd(value, factors[j], sums[row * kVectors + j]);
      }
    }
  }
#pragma GCC unroll 16
  for (int row = 0; row < kRows; ++row, totals += pitch) {
#pragma GCC unroll 2
    for (int j = 0; j < kVectors; ++j) {
      hn::Store(hn::Add(hn::Load(tag, totals + j * kWidth), sums[row * kVectors + j]), tag,
                totals + j * kWidth);
    }
  }
  ahead.cursor = cursor;
}

template <int kVectors, int kWidth>
AG_INLINE void add_outer_strip(const PanelLayout& layout, const float* panel, const float* other, int pitch,
                               float* totals, Lookahead& ahead) {
  constexpr int kRows = (kHas32Registers ? 16 : 8) / kVectors;
  for (int block = 0; block < layout.blocks(); ++block) {
    const int depth = layout.block(block).depth;
    for (int first = 0; first < depth; first += kRows) {
      const float* columns = panel + block * PanelLayout::kBlockFloats + first;
      float* tile = totals + (block * kChannelBlock + first) * pitch;
      if (depth - first <= kRows / 2) {
        add_outer_tile<kRows / 2, kVectors, kWidth>(columns, other, pitch, tile, ahead);
      } else if (depth - first <= kRows * 3 / 4) {
        add_outer_tile<kRows * 3 / 4, kVectors, kWidth>(columns, other, pitch, tile, ahead);
      } else {
        add_outer_tile<kRows, kVectors, kWidth>(columns, other, pitch, tile, ahead);
      }
    }
  }
}

// totals (panel columns, pitch) += panel^T @ other (kChunk, pitch).
inline void add_outer_product(const PanelLayout& layout, const float* panel, const float* other, int pitch,
                              float* totals, Lookahead& ahead) {
  int strip = 0;
  for (; strip + 2 * kLanes <= pitch; strip += 2 * kLanes) {
    add_outer_strip<2, kLanes>(layout, panel, other + strip, pitch, totals + strip, ahead);
  }
  if (strip == pitch) return;
  with_power_of_two<kLanes>(pitch, [&](auto width) HWY_ATTR {
    add_outer_strip<1, width>(layout, panel, other + strip, pitch, totals + strip, ahead);
  });
}

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
