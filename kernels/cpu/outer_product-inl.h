// The weight gradient of one chunk: panel^T @ a tensor, with vectors along that tensor's channels.
// In bf16 a lane holds two neighbouring voxels, so both sides are paired up first.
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
template <class T, int kRows, int kVectors, int kWidth>
HWY_NOINLINE void add_outer_tile(const float* columns, const float* other, ptrdiff_t pitch, float* totals,
                                 Lookahead& ahead) {
  const hn::CappedTag<float, kWidth> tag;
  using Part = hn::Vec<decltype(tag)>;
  Lookahead::Cursor cursor = ahead.cursor;
  Part sums[kRows * kVectors];
#pragma GCC unroll 16
  for (Part& sum : sums) sum = hn::Zero(tag);
#pragma GCC unroll 1
  for (int v = 0; v < kChunk / kPack<T>; ++v, columns += kChannelBlock, other += pitch) {
    ahead.fetch_line(cursor);
    Part factors[kVectors];
#pragma GCC unroll 2
    for (int j = 0; j < kVectors; ++j) factors[j] = hn::Load(tag, other + j * kWidth);
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      const Part value = hn::Set(tag, columns[row]);
#pragma GCC unroll 2
      for (int j = 0; j < kVectors; ++j) {
        sums[row * kVectors + j] = multiply_add<T>(value, factors[j], sums[row * kVectors + j]);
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

template <class T, int kVectors, int kWidth>
AG_INLINE void add_outer_strip(const PanelLayout& layout, const float* panel, const float* other, int pitch,
                               float* totals, Lookahead& ahead) {
  constexpr int kRows = (kHas32Registers ? 16 : 8) / kVectors;
  for (int block = 0; block < layout.blocks(); ++block) {
    const int depth = layout.block(block).depth;
    for (int first = 0; first < depth; first += kRows) {
      const float* columns = panel + block * PanelLayout::kBlockFloats / kPack<T> + first;
      float* tile = totals + (block * kChannelBlock + first) * pitch;
      if (depth - first <= kRows / 2) {
        add_outer_tile<T, kRows / 2, kVectors, kWidth>(columns, other, pitch, tile, ahead);
      } else if (depth - first <= kRows * 3 / 4) {
        add_outer_tile<T, kRows * 3 / 4, kVectors, kWidth>(columns, other, pitch, tile, ahead);
      } else {
        add_outer_tile<T, kRows, kVectors, kWidth>(columns, other, pitch, tile, ahead);
      }
    }
  }
}

// Rows of floats stay where they are. Other rows are paired up in `room`.
inline const float* as_lanes(const float* rows, int /*count*/, int /*pitch*/, float* /*room*/) {
  return rows;
}

inline const float* as_lanes(const Bfloat* rows, int count, int pitch, float* room) {
  with_power_of_two<kLanes>(pitch, [&](auto width) HWY_ATTR {
    const hn::CappedTag<float, width> tag;
    for (int c = 0; c < pitch; c += width) {
#pragma GCC unroll 4
      for (ptrdiff_t row = 0; row < count; row += 2) {
        hn::Store(load_pairs(tag, rows + row * pitch + c, rows + (row + 1) * pitch + c), tag,
                  room + row / 2 * pitch + c);
      }
    }
  });
  return room;
}

// totals (panel columns, pitch) += panel^T @ other (kChunk, pitch). `room` is half as many floats as both
// have elements.
template <class T>
void add_outer_product(const PanelLayout& layout, const T* gathered, const T* rows, int pitch, float* room,
                       float* totals, Lookahead& ahead) {
  const float* panel = as_lanes(gathered, layout.blocks() * kChunk, kChannelBlock, room);
  const float* other = as_lanes(rows, kChunk, pitch, room + layout.columns() * kChunk / 2);
  int strip = 0;
  for (; strip + 2 * kLanes <= pitch; strip += 2 * kLanes) {
    add_outer_strip<T, 2, kLanes>(layout, panel, other + strip, pitch, totals + strip, ahead);
  }
  if (strip == pitch) return;
  with_power_of_two<kLanes>(pitch, [&](auto width) HWY_ATTR {
    add_outer_strip<T, 1, width>(layout, panel, other + strip, pitch, totals + strip, ahead);
  });
}

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
