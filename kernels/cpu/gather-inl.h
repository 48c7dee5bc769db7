// Fills a chunk's panel: panel[v][group, c] = sum over the group's taps of coefficient * source[u][c].
//
// Voxels are indexed flat, so a tap has one offset for the whole chunk and a zero coefficient where it is
// absent. Stray taps, which wrap or whose shifted chunk would leave the tensor, are added one by one
// afterwards.
#if defined(AG_CPU_GATHER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_GATHER_INL_H
#undef AG_CPU_GATHER_INL_H
#else
#define AG_CPU_GATHER_INL_H
#endif

#include <cstring>

#include "kernels/cpu/lanes-inl.h"
#include "kernels/cpu/layer_layout.h"
#include "kernels/cpu/lookahead.h"
#include "kernels/math/taps.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

// One chunk's taps, in the layout's order. After the last comes one of zeros, which fills up an odd group.
struct ChunkTaps {
  HWY_ALIGN float coefficients[(kTaps + 1) * kChunk] = {};
  const void* sources[kTaps + 1] = {};
  unsigned stray = 0;  // the wrap bit of each tap that wraps somewhere, and the present bit of each left out
};

// Gathers kWidth channels of a group of up to kCount taps, one voxel after another, into a panel of T.
template <int kCount, class T, class Source = T, int kWidth = kChannelBlock>
class RowGather {
 public:
  AG_INLINE RowGather(const ChunkTaps& taps, const PanelLayout::Block& block, ptrdiff_t pitch, int row,
                      T* out)
      : coefficients_(&taps.coefficients[block.first_tap * kChunk + row]),
        pitch_(pitch),
        out_(out + row * kChannelBlock) {
#pragma GCC unroll 7
    for (int i = 0; i < kCount; ++i) {
      sources_[i] =
          static_cast<const Source*>(taps.sources[block.first_tap + i]) + row * pitch + block.first_channel;
    }
  }

  // Rows count from the current one.
  AG_INLINE T* place(int row, int channel) const { return out_ + row * kChannelBlock + channel; }

  AG_INLINE Vector gathered(int row, int channel) const {
    Real sum = Real(coefficients_[row]) * load_floats(Floats(), sources_[0] + row * pitch_ + channel);
#pragma GCC unroll 6
    for (int i = 1; i < kCount; ++i) {
      sum = fused(coefficients_[i * kChunk + row],
                  load_floats(Floats(), sources_[i] + row * pitch_ + channel), sum);
    }
    return sum.raw;
  }

  template <int kRows>
  AG_INLINE void advance() {
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) {
      Vector values[kWidth / kLanes];
#pragma GCC unroll 4
      for (int c = 0; c < kWidth; c += kLanes) values[c / kLanes] = gathered(row, c);
#pragma GCC unroll 4
      for (int c = 0; c < kWidth; c += kLanes) store_floats(values[c / kLanes], Floats(), place(row, c));
    }
#pragma GCC unroll 7
    for (const Source*& source : sources_) source += kRows * pitch_;
    coefficients_ += kRows;
    out_ += kRows * kChannelBlock;
  }

 private:
  const Source* sources_[kCount];
  const float* coefficients_;
  ptrdiff_t pitch_;
  T* out_;
};

class Gather {
 public:
  Gather(const Stencil& stencil, const Tensor& source, const PanelLayout& layout)
      : stencil_(stencil),
        layout_(layout),
        offsets_(math::tap_offsets(*stencil.grid, stencil.dilation)),
        source_(static_cast<const char*>(source.data)),
        element_(source.element),
        voxel_bytes_(static_cast<int>(source.voxel_bytes())),
        pitch_(source.pitch),
        last_chunk_(stencil.grid->padded_voxels() - kChunk),
        periodic_(stencil.grid->periodic != std::array<bool, 3>{}) {
    for (int i = 0; i < layout.taps(); ++i) {
      const int tap = layout.tap(i);
      taps_[i] = {offsets_.direct[tap], math::present_bit(tap), stencil.here[math::axis_of(tap)],
                  stencil.there[math::axis_of(tap)]};
    }
  }

  // Asks for what the next chunk needs and the processor cannot foresee: the small per-voxel arrays, and the
  // rows beyond its strip. The bulk, the plane that it is the first to touch, is left to be fetched bit
  // by bit.
  AG_INLINE void prefetch(const NextChunk& next, Lookahead& ahead) const {
    prefetch_voxels(stencil_.links, 1, next.first, next.first + kChunk);
    for (int i = 0; i < layout_.taps(); ++i) {
      const Tap& tap = taps_[i];
      const int64_t shifted = next.first + tap.offset;
      if (tap.here && (i == 0 || tap.here != taps_[i - 1].here)) {
        prefetch_voxels(tap.here, 1, next.first, next.first + kChunk);
      }
      if (tap.there && tap.offset > kChunk) prefetch_voxels(tap.there, 1, shifted, shifted + kChunk);
    }
    const int64_t row = offsets_.direct[3];
    const int64_t plane = offsets_.direct[1];
    const bool flat = stencil_.grid->extent[0] == 1;
    const int64_t leading = next.first + (layout_.taps() == 1 ? 0 : flat ? row : plane);
    if (leading <= last_chunk_) ahead.add(source_, voxel_bytes_, leading);
    if (flat || layout_.taps() == 1) return;
    prefetch_voxels(source_, voxel_bytes_, next.first - row,
                    std::min(next.strip.begin, next.first - row + kChunk));
    prefetch_voxels(source_, voxel_bytes_, std::max(next.strip.end, next.first + row),
                    next.first + row + kChunk);
  }

  HWY_NOINLINE void find_taps(int64_t first, ChunkTaps& taps) const {
    constexpr int kVectors = kChunk / kLanes;
    const Floats tag;
    const Link* links = stencil_.links + first;
    taps.sources[layout_.taps()] = source_ + first * voxel_bytes_;
    taps.stray = 0;
    for (int v = 0; periodic_ && v < kChunk; ++v) taps.stray |= links[v] >> kWrapShift << kWrapShift;
    hn::Vec<Words> direct[kVectors];
#pragma GCC unroll 12
    for (int j = 0; j < kVectors; ++j) {
      const Bits link = load_links(links + j * kLanes);
      direct[j] = (link ^ (link >> kWrapShift)).raw;
    }
    for (int i = 0, count = layout_.taps(); i < count; ++i) {
      const Tap& tap = taps_[i];
      const int64_t shifted = first + tap.offset;
      const bool inside = shifted >= 0 && shifted <= last_chunk_;
      if (!inside && shifted > -kChunk && shifted < last_chunk_ + kChunk) taps.stray |= tap.bit;
      const int64_t from = inside ? shifted : first;
      taps.sources[i] = source_ + from * voxel_bytes_;
      const Bits bit = inside ? tap.bit : 1U << 31U;
      const float* here = tap.here ? tap.here + first : kOnes.data();
      const float* there = tap.there ? tap.there + from : kOnes.data();
#pragma GCC unroll 12
      for (int j = 0; j < kVectors; ++j) {
        const Vector value = hn::Mul(hn::Load(tag, here + j * kLanes), hn::LoadU(tag, there + j * kLanes));
        const Flags present = hn::RebindMask(tag, hn::TestBit(direct[j], bit.raw));
        hn::Store(hn::IfThenElseZero(present, value), tag, taps.coefficients + i * kChunk + j * kLanes);
      }
    }
  }

  template <class T>
  AG_INLINE void fill(int64_t first, const ChunkTaps& taps, T* panel) const {
    with_element(element_,
                 [&]<class Source>(Source /*element*/) HWY_ATTR { fill_from<Source>(first, taps, panel); });
  }

  Element element() const { return element_; }

 private:
  template <class Source, class T>
  HWY_NOINLINE void fill_from(int64_t first, const ChunkTaps& taps, T* panel) const {
    with_power_of_two<kChannelBlock>(pitch_, [&](auto width) HWY_ATTR {
      for (int g = 0; g < layout_.groups(); ++g) {
        for (int c = 0; c < pitch_; c += width) {
          const PanelLayout::Block block{layout_.group(g).first_tap, layout_.group(g).taps, c};
          fill_block<Source, width>(taps, block, panel + PanelLayout::offset_of(layout_.column(g, c)));
        }
      }
    });
    if (taps.stray != 0) add_stray_taps<Source>(first, taps.stray, panel);
  }

  struct Tap {
    int64_t offset;
    unsigned bit;
    const float* here;
    const float* there;
  };

  alignas(64) static constexpr std::array<float, kChunk> kOnes = [] {
    std::array<float, kChunk> ones{};
    ones.fill(1);
    return ones;
  }();

  template <class T>
  AG_INLINE void prefetch_voxels(const T* values, int64_t pitch, int64_t begin, int64_t end) const {
    constexpr int64_t kLine = 64 / sizeof(T);
    end = std::min(end, last_chunk_) * pitch;
    for (int64_t i = std::max<int64_t>(begin, 0) * pitch; i < end; i += kLine) hwy::Prefetch(values + i);
  }

  template <class Source, int kWidth, int kCount = 1, class T>
  AG_INLINE void fill_block(const ChunkTaps& taps, const PanelLayout::Block& block, T* out) const {
    if constexpr (kWidth < kLanes) {
      fill_narrow<Source, kWidth>(taps, block, out);
    } else if (block.taps <= kCount) {
      RowGather<kCount, T, Source, kWidth> rows(taps, block, pitch_, 0, out);
#pragma GCC unroll 1
      for (int v = 0; v < kChunk; v += 4) rows.template advance<4>();
    } else if constexpr (kCount < kTaps) {
      fill_block<Source, kWidth, kCount == 2 ? 4 : kCount == 4 ? 6 : kCount + 1>(taps, block, out);
    }
  }

  // Several voxels share a vector here, so each coefficient is spread over its voxel's lanes.
  template <class Source, int kWidth, class T>
  AG_INLINE static void fill_narrow(const ChunkTaps& taps, const PanelLayout::Block& block, T* out) {
    const Floats tag;
    constexpr int kVoxels = kLanes / kWidth;
    const Bits voxel_of_lane = lane_numbers() >> std::countr_zero(unsigned{kWidth});
    HWY_ALIGN T gathered[kChunk * kWidth];
    for (int v = 0; v < kChunk; v += kLanes) {
      Vector sums[kWidth];
#pragma GCC unroll 8
      for (Vector& sum : sums) sum = hn::Zero(tag);
      for (int i = block.first_tap; i < block.first_tap + block.taps; ++i) {
        const Vector coefficients = hn::Load(tag, taps.coefficients + i * kChunk + v);
#pragma GCC unroll 8
        for (int part = 0; part < kWidth; ++part) {
          const auto lanes =
              hn::IndicesFromVec(tag, (voxel_of_lane + static_cast<uint32_t>(part * kVoxels)).raw);
          const Vector values =
              load_floats(tag, static_cast<const Source*>(taps.sources[i]) + v * kWidth + part * kLanes);
          sums[part] = hn::MulAdd(hn::TableLookupLanes(coefficients, lanes), values, sums[part]);
        }
      }
#pragma GCC unroll 8
      for (int part = 0; part < kWidth; ++part) {
        store_floats(sums[part], tag, gathered + v * kWidth + part * kLanes);
      }
    }
#pragma GCC unroll 16
    for (int v = 0; v < kChunk; ++v) {
      std::memcpy(out + v * kChannelBlock, gathered + v * kWidth, kWidth * sizeof(T));
    }
  }

  template <class Source, class T>
  HWY_NOINLINE void add_stray_taps(int64_t first, unsigned stray, T* panel) const {
    for (int v = 0; v < kChunk; ++v) {
      const unsigned link = stencil_.links[first + v];
      if ((link & stray) == 0) continue;
      for (int i = 0; i < layout_.taps(); ++i) {
        const int tap = layout_.tap(i);
        if ((link & stray & (math::present_bit(tap) | math::wrap_bit(tap))) == 0) continue;
        const int64_t u = first + v + offsets_.of(link, tap);
        add_scaled(
            reinterpret_cast<const Source*>(source_) + u * pitch_,
            math::tap_coefficient(stencil_, tap, first + v, u),
            panel + PanelLayout::offset_of(layout_.column(layout_.group_of(i), 0)) + v * kChannelBlock);
      }
    }
  }

  template <class Source, class T>
  AG_INLINE void add_scaled(const Source* voxel, float factor, T* row) const {
    with_power_of_two<kLanes>(pitch_, [&](auto width) HWY_ATTR {
      const hn::CappedTag<float, width> tag;
      for (int c = 0; c < pitch_; c += width) {
        T* sum = row + PanelLayout::offset_of(c);
        store_floats(hn::MulAdd(hn::Set(tag, factor), load_floats(tag, voxel + c), load_floats(tag, sum)),
                     tag, sum);
      }
    });
  }

  const Stencil& stencil_;
  const PanelLayout& layout_;
  math::TapOffsets offsets_;
  const char* source_;
  Element element_;
  int voxel_bytes_;
  int pitch_;
  int64_t last_chunk_;
  bool periodic_;
  std::array<Tap, kTaps> taps_{};
};

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
