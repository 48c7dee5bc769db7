// Fills a chunk's panel: panel[v][group, c] = sum over the group's taps of coefficient * source[u][c].
//
// Voxels are indexed flat, so a tap has one offset for the whole chunk and a zero coefficient where it is
// absent. Stray taps, which wrap or whose shifted chunk would leave the tensor, are added one by one
// afterwards.
//
// Where each matrix has one tap and there is no norm, gathering would only copy. The products then read a
// tap's rows where they lie, and only a tap that some voxel of the chunk lacks is copied, with zeros for
// those.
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
#include "kernels/cpu/unzip-inl.h"
#include "kernels/math/taps.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

// The columns that a source of one channel takes: one for each group, in a power of two.
inline constexpr int kOneChannelPitch = kTaps + 1;

// One chunk's taps, in the layout's order. After the last comes one of zeros, which fills up an odd group.
struct ChunkTaps {
  HWY_ALIGN float coefficients[(kTaps + 1) * kChunk] = {};
  const void* sources[kTaps + 1] = {};
  unsigned stray = 0;  // the wrap bit of each tap that wraps somewhere, and the present bit of each left out
};

// Gathers a block of channels of a group of up to kCount taps, one voxel after another, into a panel of T.
template <int kCount, class T, class Source = T>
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
      Vector values[kChannelBlock / kLanes];
#pragma GCC unroll 4
      for (int c = 0; c < kChannelBlock; c += kLanes) values[c / kLanes] = gathered(row, c);
#pragma GCC unroll 4
      for (int c = 0; c < kChannelBlock; c += kLanes)
        store_floats(values[c / kLanes], Floats(), place(row, c));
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
        periodic_(stencil.grid->periodic != std::array<bool, 3>{}),
        only_copies_(layout.largest_group() == 1) {
    for (int i = 0; i < layout.taps(); ++i) {
      const int tap = layout.tap(i);
      taps_[i] = {offsets_.direct[tap], math::present_bit(tap), stencil.here[math::axis_of(tap)],
                  stencil.there[math::axis_of(tap)]};
      only_copies_ = only_copies_ && !taps_[i].here && !taps_[i].there;
    }
  }

  bool only_copies() const { return only_copies_; }

  // Asks for what the next chunk needs and the processor cannot foresee: the small per-voxel arrays, and the
  // rows beyond its strip. The bulk, the plane that it is the first to touch, is left to be fetched bit
  // by bit.
  AG_INLINE void prefetch(const NextChunk& next, Lookahead& ahead) const {
    prefetch_voxels(stencil_.links, 1, next.first, next.first + kChunk);
    for (int i = 0; !only_copies_ && i < layout_.taps(); ++i) {
      const Tap& tap = taps_[i];
      const int64_t shifted = next.first + tap.offset;
      if (tap.here && (i == 0 || tap.here != taps_[i - 1].here)) {
        prefetch_voxels(tap.here, 1, next.first, next.first + kChunk);
      }
      if (tap.there && tap.offset > kChunk) prefetch_voxels(tap.there, 1, shifted, shifted + kChunk);
    }
    const int64_t row = offsets_.direct[3];
    const int64_t plane = offsets_.direct[1];
    const bool flat = !layout_.has_z_taps();
    const int64_t leading = next.first + (layout_.taps() == 1 ? 0 : flat ? row : plane);
    if (leading <= last_chunk_) ahead.add(source_, voxel_bytes_, leading);
    if (flat || layout_.taps() == 1) return;
    if (only_copies_) {
      // No gather runs ahead of the product to bring these from L2.
      if (next.first >= plane) ahead.add(source_, voxel_bytes_, next.first - plane);
      if (next.first + row <= last_chunk_) ahead.add(source_, voxel_bytes_, next.first + row);
    }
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

  // A block of the panel has `row_pitch` columns: kChannelBlock, a narrower source's pitch, or
  // kOneChannelPitch.
  template <class T>
  AG_INLINE void fill(int64_t first, const ChunkTaps& taps, T* panel, int row_pitch) const {
    with_element(element_, [&]<class Source>(Source /*element*/)
                               HWY_ATTR { fill_from<Source>(first, taps, panel, row_pitch); });
  }

  // In place of find_taps and fill, if only_copies(). Returns how many runs it has listed.
  template <class T>
  AG_INLINE int find_rows(int64_t first, T* panel, ColumnRun* runs) const {
    int count = 0;
    with_element(element_, [&]<class Source>(Source /*element*/)
                               HWY_ATTR { count = find_rows_in<Source>(first, panel, runs); });
    return count;
  }

  Element element() const { return element_; }

 private:
  static constexpr uint64_t kEveryRow = (uint64_t{1} << kChunk) - 1;

  // A bit for each voxel of a chunk that has the tap, without wrapping.
  AG_INLINE static uint64_t direct_rows(const Link* links, unsigned tap_bit) {
    const hn::CappedTag<Link, 16> tag;
    constexpr int kCount = hn::MaxLanes(tag);
    uint64_t rows = 0;
#pragma GCC unroll 6
    for (int v = 0; v < kChunk; v += kCount) {
      const auto link = hn::LoadU(tag, links + v);
      const auto direct = hn::Xor(link, hn::ShiftRight<kWrapShift>(link));
      uint64_t bits = 0;
      hn::StoreMaskBits(tag, hn::TestBit(direct, hn::Set(tag, tap_bit)), reinterpret_cast<uint8_t*>(&bits));
      rows |= bits << v;
    }
    return rows;
  }

  // The link bits that every voxel of a chunk has, and those that any has.
  AG_INLINE static std::pair<unsigned, unsigned> shared_links(const Link* links) {
    uint64_t every = ~uint64_t{0};
    uint64_t any = 0;
#pragma GCC unroll 12
    for (int v = 0; v < kChunk; v += 4) {
      uint64_t four = 0;
      std::memcpy(&four, links + v, sizeof four);
      every &= four;
      any |= four;
    }
    for (const unsigned shift : {32U, 16U}) {
      every &= every >> shift;
      any |= any >> shift;
    }
    return {static_cast<Link>(every), static_cast<Link>(any)};
  }

  template <class Source, class T>
  HWY_NOINLINE int find_rows_in(int64_t first, T* panel, ColumnRun* HWY_RESTRICT runs) const {
    const auto [every, any] = shared_links(stencil_.links + first);
    const unsigned in_place = std::is_same_v<Source, T> ? every & ~(any >> kWrapShift) : 0;
    const int channels = layout_.source_channels();
    int count = 0;
    for (int i = 0, column = 0, taps = layout_.taps(); i < taps; ++i, column += pitch_) {
      if (in_place & taps_[i].bit) {
        runs[count++] = {source_ + (first + taps_[i].offset) * voxel_bytes_, column, channels};
      } else if (any & taps_[i].bit) {
        copy_rows<Source>(first, i, panel + column * kChunk);
        runs[count++] = {panel + column * kChunk, column, channels};
      }
    }
    return count;
  }

  template <class Source, class T>
  HWY_NOINLINE void copy_rows(int64_t first, int index, T* copy) const {
    const uint64_t direct = direct_rows(stencil_.links + first, taps_[index].bit);
    const ptrdiff_t pitch = pitch_;
    const auto* source = reinterpret_cast<const Source*>(source_);
    const int64_t shifted = first + taps_[index].offset;
    const bool inside = shifted >= 0 && shifted <= last_chunk_;
    if (inside) copy_elements(source + shifted * pitch, kChunk * pitch, copy);
    with_power_of_two<kLanes>(pitch_, [&](auto width) HWY_ATTR {
      const hn::CappedTag<float, std::max<int>(width, kLeastColumns)> tag;
      for (uint64_t rest = inside ? kEveryRow & ~direct : kEveryRow; rest != 0; rest &= rest - 1) {
        const int v = std::countr_zero(rest);
        const unsigned link = stencil_.links[first + v];
        const bool present = (link & taps_[index].bit) != 0;
        const Source* row =
            source + (present ? first + v + offsets_.of(link, layout_.tap(index)) : 0) * pitch;
        for (ptrdiff_t c = 0; c < pitch; c += hn::MaxLanes(tag)) {
          store_floats(present ? load_floats(tag, row + c) : hn::Zero(tag), tag, copy + v * pitch + c);
        }
      }
    });
  }

  // `count` fills whole vectors of either type.
  template <class Source, class T>
  AG_INLINE static void copy_elements(const Source* from, ptrdiff_t count, T* to) {
    constexpr bool kConverts = !std::is_same_v<Source, T>;
    const Floats tag;
#pragma GCC unroll 6
    for (ptrdiff_t i = 0; i < count; i += kConverts ? kLanes : kLanes * kPack<T>) {
      if constexpr (kConverts) {
        store_floats(load_floats(tag, from + i), tag, to + i);
      } else {
        hn::Store(hn::LoadU(tag, reinterpret_cast<const float*>(from + i)), tag,
                  reinterpret_cast<float*>(to + i));
      }
    }
  }

  template <class Source, class T>
  HWY_NOINLINE void fill_from(int64_t first, const ChunkTaps& taps, T* panel, int row_pitch) const {
    with_power_of_two<kChannelBlock>(pitch_, [&](auto width) HWY_ATTR {
      if constexpr (width == 1) return fill_from_one_channel<Source>(taps, panel, row_pitch);
      for (int g = 0; g < layout_.groups(); ++g) {
        for (int c = 0; c < pitch_; c += width) {
          const PanelLayout::Block block{layout_.group(g).first_tap, layout_.group(g).taps, c};
          T* out = panel + PanelLayout::offset_of(layout_.column(g, c), row_pitch);
          if constexpr (width == kChannelBlock) {
            fill_block<Source>(taps, block, out);
          } else {
            fill_columns<width>(out, row_pitch, [&](int v, Vector* sums) HWY_ATTR {
              gather_narrow<Source, width>(taps, block.first_tap, block.taps, v, sums);
            });
          }
        }
      }
    });
    if (taps.stray != 0) add_stray_taps<Source>(first, taps.stray, panel, row_pitch);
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

  template <class Source, int kCount = 1, class T>
  AG_INLINE void fill_block(const ChunkTaps& taps, const PanelLayout::Block& block, T* out) const {
    if (block.taps <= kCount) {
      RowGather<kCount, T, Source> rows(taps, block, pitch_, 0, out);
#pragma GCC unroll 1
      for (int v = 0; v < kChunk; v += 4) rows.template advance<4>();
    } else if constexpr (kCount < kTaps) {
      fill_block<Source, kCount == 2 ? 4 : kCount == 4 ? 6 : kCount + 1>(taps, block, out);
    }
  }

  // For kLanes voxels from `v` on. Where several share a vector, each coefficient is spread over its voxel's
  // lanes.
  template <class Source, int kWidth>
  AG_INLINE static void gather_narrow(const ChunkTaps& taps, int first_tap, int count, int v, Vector* sums) {
    const Floats tag;
    constexpr int kVoxels = kLanes / kWidth;
    const Bits voxel_of_lane = lane_numbers() >> std::countr_zero(unsigned{kWidth});
#pragma GCC unroll 8
    for (int part = 0; part < kWidth; ++part) sums[part] = hn::Zero(tag);
#pragma GCC unroll 1
    for (int i = first_tap; i < first_tap + count; ++i) {
      const float* coefficients = taps.coefficients + i * kChunk + v;
      const Source* values = static_cast<const Source*>(taps.sources[i]) + v * kWidth;
#pragma GCC unroll 8
      for (int part = 0; part < kWidth; ++part) {
        Vector factors =
            kVoxels > 1 ? hn::Load(tag, coefficients) : hn::Set(tag, coefficients[part * kLanes / kWidth]);
        if constexpr (kVoxels > 1 && kWidth > 1) {
          const Bits lanes = voxel_of_lane + static_cast<uint32_t>(part * kVoxels);
          factors = hn::TableLookupLanes(factors, hn::IndicesFromVec(tag, lanes.raw));
        }
        sums[part] = hn::MulAdd(factors, load_floats(tag, values + part * kLanes), sums[part]);
      }
    }
  }

  // gather(v, sums) gives kWidth columns of kLanes voxels from `v` on.
  template <int kWidth, class T, class Columns>
  AG_INLINE static void fill_columns(T* out, int row_pitch, const Columns& gather) {
    HWY_ALIGN T aside[kChunk * kWidth];
    T* gathered = row_pitch == kWidth ? out : aside;
    for (int v = 0; v < kChunk; v += kLanes) {
      Vector sums[kWidth];
      gather(v, sums);
#pragma GCC unroll 8
      for (int part = 0; part < kWidth; ++part) {
        store_floats(sums[part], Floats(), gathered + v * kWidth + part * kLanes);
      }
    }
    if (row_pitch == kWidth) return;
#pragma GCC unroll 16
    for (int v = 0; v < kChunk; ++v)
      std::memcpy(out + v * kChannelBlock, aside + v * kWidth, kWidth * sizeof(T));
  }

  // Each group is one column. They are put side by side in registers, since single elements are slow to
  // store.
  template <class Source, class T>
  AG_INLINE void fill_from_one_channel(const ChunkTaps& taps, T* panel, int row_pitch) const {
    constexpr int kColumns = kOneChannelPitch;
    fill_columns<kColumns>(panel, row_pitch, [&](int v, Vector(&sums)[kColumns]) HWY_ATTR {
#pragma GCC unroll 8
      for (int g = 0; g < kColumns; ++g) {
        const PanelLayout::Group group =
            g < std::min(kTaps, layout_.groups()) ? layout_.group(g) : PanelLayout::Group{};
        gather_narrow<Source, 1>(taps, group.first_tap, group.taps, v, &sums[g]);
      }
      unzip(sums, std::countr_zero(static_cast<unsigned>(kLanes)));
    });
  }

  template <class Source, class T>
  HWY_NOINLINE void add_stray_taps(int64_t first, unsigned stray, T* panel, int row_pitch) const {
    for (int v = 0; v < kChunk; ++v) {
      const unsigned link = stencil_.links[first + v];
      if ((link & stray) == 0) continue;
      for (int i = 0; i < layout_.taps(); ++i) {
        const int tap = layout_.tap(i);
        if ((link & stray & (math::present_bit(tap) | math::wrap_bit(tap))) == 0) continue;
        const int64_t u = first + v + offsets_.of(link, tap);
        add_scaled(reinterpret_cast<const Source*>(source_) + u * pitch_,
                   math::tap_coefficient(stencil_, tap, first + v, u),
                   panel + PanelLayout::offset_of(layout_.column(layout_.group_of(i), 0), row_pitch) +
                       v * row_pitch);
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
  bool only_copies_;
  std::array<Tap, kTaps> taps_{};
};

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
