// Fills a chunk's panel: panel[v][group, c] = sum over the group's taps of coefficient(tap, v) *
// source[u][c].
//
// Voxels are indexed flat, so a tap has one offset for the whole chunk and a zero coefficient where it is
// absent. Taps that this cannot serve, because they wrap or because the shifted chunk would leave the tensor,
// are added one by one afterwards.
#if defined(AG_CPU_GATHER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_GATHER_INL_H
#undef AG_CPU_GATHER_INL_H
#else
#define AG_CPU_GATHER_INL_H
#endif

#include "kernels/cpu/lanes-inl.h"
#include "kernels/cpu/layer_layout.h"
#include "kernels/math/taps.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

class Gather {
 public:
  Gather(const Stencil& stencil, const Tensor& source, const PanelLayout& layout)
      : stencil_(stencil),
        layout_(layout),
        offsets_(math::tap_offsets(*stencil.grid, stencil.dilation)),
        source_(source.floats()),
        pitch_(source.pitch),
        last_chunk_(stencil.grid->padded_voxels() - kChunk) {
    for (int g = 0; g < layout.groups(); ++g) sum_[g] = choose_sum(layout.group(g).count);
    for (int tap = 0; tap < kSelfTap; ++tap) {
      if (stencil.grid->periodic[math::axis_of(tap)]) wraps_ |= math::wrap_bit(tap);
    }
  }

  void fill(int64_t first, float* panel) const {
    unsigned stray = wraps_;
    for (int g = 0; g < layout_.groups(); ++g) stray |= (this->*sum_[g])(g, first, panel);
    if (stray != 0) add_stray_taps(first, stray, panel);
  }

  // The part of the source that the chunk at `first` is the first to touch.
  const float* leading_edge(int64_t first) const {
    const int64_t ahead = first + offsets_.direct[stencil_.grid->extent[0] > 1 ? 1 : 3];
    return source_ + (ahead <= last_chunk_ ? ahead : first) * pitch_;
  }

 private:
  using Sum = unsigned (Gather::*)(int, int64_t, float*) const;

  template <int kCount = 1>
  Sum choose_sum(int count) const {
    if constexpr (kCount < kTaps) {
      if (count > kCount) return choose_sum<kCount + 1>(count);
    }
    Sum sum = nullptr;
    with_power_of_two<2 * kChannelBlock>(
        pitch_, [&](auto pitch) HWY_ATTR { sum = &Gather::sum_group<kCount, pitch>; });
    return sum;
  }

  // Zero for the voxels at which the tap is absent or wraps.
  AG_INLINE void find_coefficients(int tap, int64_t first, int64_t shifted, float* coefficients) const {
    const float* here = stencil_.here[math::axis_of(tap)];
    const float* there = stencil_.there[math::axis_of(tap)];
    const Link* links = stencil_.links + first;
    const Bits direct = math::present_bit(tap);
    const Bits examined = math::present_bit(tap) | math::wrap_bit(tap);
#pragma GCC unroll 3
    for (int v = 0; v < kChunk; v += kLanes) {
      Real value = here ? hn::Load(Floats(), here + first + v) : Real(1.0F);
      if (there) value = value * hn::LoadU(Floats(), there + shifted + v);
      const auto present = hn::Eq((load_links(links + v) & examined).raw, direct.raw);
      hn::Store(hn::IfThenElseZero(hn::RebindMask(Floats(), present), value.raw), Floats(), coefficients + v);
    }
  }

  // Returns the present bits of the taps that it left out. A kPitch above kChannelBlock stands for any such
  // pitch.
  template <int kCount, int kPitch>
  unsigned sum_group(int group, int64_t first, float* panel) const {
    HWY_ALIGN float coefficients[kCount][kChunk];
    const float* sources[kCount];
    unsigned left_out = 0;
    for (int i = 0; i < kCount; ++i) {
      const int tap = layout_.group(group).taps[i];
      const int64_t shifted = first + offsets_.direct[tap];
      const bool inside = shifted >= 0 && shifted <= last_chunk_;
      sources[i] = source_ + (inside ? shifted : first) * pitch_;
      if (inside) {
        find_coefficients(tap, first, shifted, coefficients[i]);
      } else {
        std::fill_n(coefficients[i], kChunk, 0.0F);
        if (shifted > -kChunk && shifted < last_chunk_ + kChunk) left_out |= math::present_bit(tap);
      }
    }

    constexpr int kWidth = std::min(kPitch, kChannelBlock);
    const hn::CappedTag<float, kWidth> tag;
    const ptrdiff_t pitch = kPitch > kChannelBlock ? pitch_ : kPitch;
    float* out = panel + PanelLayout::offset_of(layout_.column(group, 0));
#pragma GCC unroll 4
    for (ptrdiff_t v = 0; v < kChunk; ++v) {
      hn::Vec<decltype(tag)> factors[kCount];
#pragma GCC unroll 7
      for (int i = 0; i < kCount; ++i) factors[i] = hn::Set(tag, coefficients[i][v]);
#pragma GCC unroll 1
      for (ptrdiff_t block = 0; block < pitch; block += kWidth) {
#pragma GCC unroll 4
        for (ptrdiff_t c = 0; c < kWidth; c += std::min(kWidth, kLanes)) {
          auto sum = hn::Mul(factors[0], hn::Load(tag, sources[0] + v * pitch + block + c));
#pragma GCC unroll 6
          for (int i = 1; i < kCount; ++i)
            sum = hn::MulAdd(factors[i], hn::Load(tag, sources[i] + v * pitch + block + c), sum);
          hn::Store(sum, tag, out + block * kChunk + v * kChannelBlock + c);
        }
      }
    }
    return left_out;
  }

  // `stray` has the wrap bit of each tap that may wrap, and the present bit of each that was left out.
  HWY_NOINLINE void add_stray_taps(int64_t first, unsigned stray, float* panel) const {
    for (int v = 0; v < kChunk; ++v) {
      const unsigned link = stencil_.links[first + v];
      if ((link & stray) == 0) continue;
      for (int g = 0; g < layout_.groups(); ++g) {
        for (const int tap : std::span(layout_.group(g).taps).first(layout_.group(g).count)) {
          if ((link & stray & (math::present_bit(tap) | math::wrap_bit(tap))) == 0) continue;
          const int64_t u = first + v + offsets_.of(link, tap);
          add_scaled(source_ + u * pitch_, math::tap_coefficient(stencil_, tap, first + v, u),
                     panel + PanelLayout::offset_of(layout_.column(g, 0)) + v * kChannelBlock);
        }
      }
    }
  }

  AG_INLINE void add_scaled(const float* voxel, float factor, float* row) const {
    with_power_of_two<kLanes>(pitch_, [&](auto width) HWY_ATTR {
      const hn::CappedTag<float, width> tag;
      for (int c = 0; c < pitch_; c += width) {
        float* sum = row + PanelLayout::offset_of(c);
        hn::Store(hn::MulAdd(hn::Set(tag, factor), hn::Load(tag, voxel + c), hn::Load(tag, sum)), tag, sum);
      }
    });
  }

  const Stencil& stencil_;
  const PanelLayout& layout_;
  math::TapOffsets offsets_;
  const float* source_;
  int pitch_;
  int64_t last_chunk_;
  unsigned wraps_ = 0;
  std::array<Sum, kTaps> sum_{};
};

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
