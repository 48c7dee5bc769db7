// The two register-tiled products on a chunk's panel: panel @ weights, and panel^T @ a tensor.
#if defined(AG_CPU_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_PRODUCT_INL_H
#undef AG_CPU_PRODUCT_INL_H
#else
#define AG_CPU_PRODUCT_INL_H
#endif

#include "kernels/cpu/lanes-inl.h"
#include "kernels/cpu/layer_layout.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

inline constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

// Cache lines that the next chunk will need. The products ask for one in each turn of their inner loops,
// which hides the wait for memory behind arithmetic.
struct Lookahead {
  static constexpr int kLineFloats = 16;

  const float* next = nullptr;
  const float* end = nullptr;

  AG_INLINE void fetch_line() {
    if (next < end) {
      hwy::Prefetch(next);
      next += kLineFloats;
    }
  }
};

// kFold consecutive floats, repeated across a vector.
template <int kFold, class Tag>
AG_INLINE hn::Vec<Tag> repeat(Tag tag, const float* values) {
  if constexpr (kFold == 1) {
    return hn::Set(tag, *values);
  } else if constexpr (kFold == hn::MaxLanes(Tag())) {
    return hn::Load(tag, values);
  } else if constexpr (kFold == 2) {
    double pair = 0;
    std::memcpy(&pair, values, sizeof pair);
    return hn::BitCast(tag, hn::Set(hn::Repartition<double, Tag>(), pair));
  } else if constexpr (kFold == 4) {
    return hn::LoadDup128(tag, values);
  } else {
    const auto half = hn::Load(hn::Half<Tag>(), values);
    return hn::Combine(tag, half, half);
  }
}

// result = panel @ weights, with vectors along the result's channels. A result narrower than a vector would
// waste lanes, so there each channel takes `fold` neighbouring lanes, which work on consecutive panel columns
// and are added at the end.
class Product {
 public:
  Product(const PanelLayout& layout, int pitch, float* weights)
      : layout_(layout), pitch_(pitch), fold_(std::max(1, kLanes / pitch)), weights_(weights) {}

  // Weights are packed in the order of use: in strips of kStrip result channels, column after column.
  float& weight(int column, int channel) const {
    const int strip = channel / kStrip * kStrip;
    const int width = std::min(kStrip, pitch_ - strip);
    const int folded = column & (fold_ - 1);
    return weights_[strip * layout_.columns() + (column - folded) * width + (channel - strip) * fold_ +
                    folded];
  }

  void multiply(const float* panel, float* result, Lookahead& ahead) const {
    if (fold_ > 1) {
      return with_power_of_two<kLanes>(fold_, [&](auto fold) HWY_ATTR {
        if constexpr (fold > 1)
          multiply_strip<(kHas32Registers ? 16 : 8), 1, fold>(panel, weights_, result, ahead);
      });
    }
    constexpr int kSums = kHas32Registers ? 24 : 12;
    for (int strip = 0; strip < pitch_; strip += kStrip) {
      const float* weights = weights_ + strip * layout_.columns();
      if (pitch_ - strip >= kStrip) {
        multiply_strip<kSums / 2, 2, 1>(panel, weights, result + strip, ahead);
      } else {
        multiply_strip<kSums, 1, 1>(panel, weights, result + strip, ahead);
      }
    }
  }

 private:
  static constexpr int kStrip = 2 * kLanes;

  template <int kRows, int kVectors, int kFold>
  HWY_NOINLINE void multiply_strip(const float* panel, const float* weights, float* result,
                                   Lookahead& lookahead) const {
    const Floats tag;
    Lookahead ahead = lookahead;
    for (int first = 0; first < kChunk; first += kRows) {
      Vector sums[kRows * kVectors];
#pragma GCC unroll 24
      for (Vector& sum : sums) sum = hn::Zero(tag);
      for (int block = 0; block < layout_.blocks(); ++block) {
        const float* rows = panel + block * PanelLayout::kBlockFloats + first * kChannelBlock;
        const float* weight = weights + block * (kChannelBlock / kFold * kVectors * kLanes);
        const float* const end = rows + layout_.depth(block);
#pragma GCC unroll 1
        do {
          ahead.fetch_line();
          Vector factors[kVectors];
#pragma GCC unroll 2
          for (int j = 0; j < kVectors; ++j) factors[j] = hn::Load(tag, weight + j * kLanes);
#pragma GCC unroll 24
          for (int row = 0; row < kRows; ++row) {
            const Vector value = repeat<kFold>(tag, rows + row * kChannelBlock);
#pragma GCC unroll 2
            for (int j = 0; j < kVectors; ++j)
              sums[row * kVectors + j] = hn::MulAdd(value, factors[j], sums[row * kVectors + j]);
          }
          weight += kVectors * kLanes;
          rows += kFold;
        } while (rows < end);
      }
      // Each round adds neighbouring lanes and packs two voxels' vectors into one.
#pragma GCC unroll 4
      for (int count = kRows; count > kRows / kFold; count /= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < count / 2; ++i) {
          sums[i] = hn::Add(hn::ConcatEven(tag, sums[2 * i + 1], sums[2 * i]),
                            hn::ConcatOdd(tag, sums[2 * i + 1], sums[2 * i]));
        }
      }
      const ptrdiff_t stride = kFold > 1 ? kLanes : pitch_;
      float* out = result + first * pitch_;
#pragma GCC unroll 24
      for (int row = 0; row < kRows / kFold; ++row, out += stride) {
#pragma GCC unroll 2
        for (int j = 0; j < kVectors; ++j) hn::Store(sums[row * kVectors + j], tag, out + j * kLanes);
      }
    }
    lookahead = ahead;
  }

  const PanelLayout& layout_;
  int pitch_;
  int fold_;
  float* weights_;
};

// sums[k][c] += sum over the chunk's voxels v of columns[v][k] * other[v][c], for one register tile.
template <int kRows, int kVectors, int kWidth>
HWY_NOINLINE void add_outer_tile(const float* columns, const float* other, ptrdiff_t pitch, float* totals,
                                 Lookahead& lookahead) {
  const hn::CappedTag<float, kWidth> tag;
  using Part = hn::Vec<decltype(tag)>;
  Lookahead ahead = lookahead;
  Part sums[kRows * kVectors];
#pragma GCC unroll 16
  for (Part& sum : sums) sum = hn::Zero(tag);
#pragma GCC unroll 1
  for (int v = 0; v < kChunk; ++v, columns += kChannelBlock, other += pitch) {
    ahead.fetch_line();
    Part factors[kVectors];
#pragma GCC unroll 2
    for (int j = 0; j < kVectors; ++j) factors[j] = hn::Load(tag, other + j * kWidth);
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      const Part value = hn::Set(tag, columns[row]);
#pragma GCC unroll 2
      for (int j = 0; j < kVectors; ++j)
        sums[row * kVectors + j] = hn::MulAdd(value, factors[j], sums[row * kVectors + j]);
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
  lookahead = ahead;
}

template <int kVectors, int kWidth>
AG_INLINE void add_outer_strip(const PanelLayout& layout, const float* panel, const float* other, int pitch,
                               float* totals, Lookahead& ahead) {
  constexpr int kRows = (kHas32Registers ? 16 : 8) / kVectors;
  for (int block = 0; block < layout.blocks(); ++block) {
    const int depth = layout.depth(block);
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
