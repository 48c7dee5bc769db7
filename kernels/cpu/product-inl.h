// result = bias + panel @ weights for one chunk, in register tiles.
//
// Lanes run along the result's channels, in strips of two vectors. A narrower strip would waste lanes or
// loads, so there each channel takes `fold` neighbouring lanes, which work on consecutive panel columns and
// are added up at the end: two lanes for a strip of one vector, four for half of one, and a whole vector for
// anything less.
//
// In bf16 a lane holds two neighbouring columns, and one instruction multiplies both.
//
// The gather is bound by loads and the product by multiplies, so the two are interleaved where the source is
// wide and its groups are small.
#if defined(AG_CPU_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_PRODUCT_INL_H
#undef AG_CPU_PRODUCT_INL_H
#else
#define AG_CPU_PRODUCT_INL_H
#endif

#include <numeric>

#include "kernels/cpu/gather-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

// T is the element type of the panel, and of the weights unless the result is narrow.
template <class T>
class Product {
 public:
  // `packed` has room for packed_floats() floats.
  Product(const PanelLayout& layout, int pitch, float* packed)
      : layout_(layout), pitch_(pitch), packed_(packed) {}

  static int packed_floats(const PanelLayout& layout, int pitch) {
    return (layout.columns() + kChannelBlock) * pitch;
  }

  // Weights are packed in the order of use: strip by strip, the bias first and then column after column.
  void set_weights(int first_column, int count, int channel, const float* values, int stride) const {
    const Lanes lanes = lanes_of(channel);
    const bool paired = kPack<T> > 1 && is_tiled();
    for (int column = first_column; column < first_column + count; ++column, values += stride) {
      if (paired) {
        reinterpret_cast<T*>(&lanes[column / 2])[column % 2] = static_cast<T>(*values);
      } else {
        lanes[column] = *values;
      }
    }
  }

  float& bias(int channel) const { return lanes_of(channel)[-kChannelBlock]; }

  struct Chunk {
    const ChunkTaps& taps;
    T* panel;
    float* result;
    Lookahead& ahead;
  };

  // Gathers too, and calls done(first row, rows) as parts of the result are complete. The panel is left full
  // only if `keeps_panel` asks for it.
  template <class Done>
  AG_INLINE void multiply(const Gather& gather, int64_t first, Chunk& chunk, bool keeps_panel,
                          const Done& done) const {
    const bool fused = layout_.source_pitch() >= kChannelBlock && layout_.largest_group() <= 2 &&
                       chunk.taps.stray == 0 && (kPack<T> == 1) == (gather.element() == Element::fp32) &&
                       (is_tiled() || !keeps_panel);
    if (!fused) gather.fill(first, chunk.taps, chunk.panel);
    with_power_of_two<4>(fused ? 2 * layout_.largest_group() : 1, [&](auto twice_taps) HWY_ATTR {
      constexpr int kTapCount = twice_taps / 2;
      with_power_of_two<kStrip>(pitch_, [&](auto width) HWY_ATTR {
        if constexpr (width < kLeastTiled) {
          multiply_narrow<width, kTapCount>(chunk);
          done(0, kChunk);
        } else {
          for (int row = 0; row < kChunk; row += kTileRows) {
            multiply_tile<width, kTapCount>(chunk, row, 0);
            int strip = width;
            for (; strip + kStrip <= pitch_; strip += kStrip) multiply_tile<kStrip, 0>(chunk, row, strip);
            if (strip < pitch_) multiply_tile<kLanes, 0>(chunk, row, strip);
            done(row, kTileRows);
          }
        }
      });
    });
  }

 private:
  static constexpr int kStrip = 2 * kLanes;
  static constexpr int kTileRows = kHas32Registers ? 12 : 6;

  static constexpr int kLeastTiled = kLanes / 2;

  static constexpr int fold_for(int width) { return width < kLeastTiled ? kLanes : kStrip / width; }
  bool is_tiled() const { return pitch_ >= kLeastTiled; }

  float* weights_of(int strip, int width) const {
    return packed_ + packed_floats(layout_, strip) + kChannelBlock * width;
  }

  // Where one channel's weights are, by column.
  struct Lanes {
    float* first;
    int width;
    int fold;

    float& operator[](int column) const { return first[(column & -fold) * width + (column & (fold - 1))]; }
  };

  Lanes lanes_of(int channel) const {
    const int strip = channel / kStrip * kStrip;
    const int width = std::min(kStrip, pitch_ - strip);
    const int fold = fold_for(width);
    return {weights_of(strip, width) + (channel - strip) * fold, width, fold};
  }

  template <int kTapCount>
  AG_INLINE auto rows_of(const Chunk& chunk, int block, int row) const {
    return RowGather<std::max(kTapCount, 1), T>(chunk.taps, layout_.block(block), layout_.source_pitch(), row,
                                                chunk.panel + block * PanelLayout::kBlockFloats);
  }

  // Each round adds neighbouring lanes and packs two vectors into one.
  template <int kFold, int kCount>
  AG_INLINE static void unfold(Vector (&sums)[kCount]) {
#pragma GCC unroll 4
    for (int count = kCount; count > kCount / kFold; count /= 2) {
      const int half = count / 2;
#pragma GCC unroll 12
      for (int i = 0; i < half; ++i) {
        sums[i] = hn::Add(hn::ConcatEven(Floats(), sums[2 * i + 1], sums[2 * i]),
                          hn::ConcatOdd(Floats(), sums[2 * i + 1], sums[2 * i]));
      }
    }
  }

  // kFold consecutive lanes, repeated across a vector.
  template <int kFold>
  AG_INLINE static Vector repeat(const T* values) {
    if constexpr (kFold == 4) return hn::LoadDup128(Floats(), reinterpret_cast<const float*>(values));
    std::conditional_t<kFold == 1, float, double> group = 0;
    std::memcpy(&group, values, sizeof group);
    return hn::BitCast(Floats(), hn::Set(hn::Repartition<decltype(group), Floats>(), group));
  }

  // kTapCount is the size of the groups to gather, or 0 if the panel is already full. Each block of the tile
  // is gathered while the one before it is multiplied.
  template <int kWidth, int kTapCount>
  HWY_NOINLINE void multiply_tile(Chunk& chunk, int first_row, int strip) const {
    constexpr int kFold = fold_for(kWidth);
    constexpr int kTurns = std::gcd(kTileRows, std::min(4, kChannelBlock / kFold / kPack<T>));
    constexpr int kTurnColumns = kChannelBlock / kTurns;
    const Floats tag;
    const int blocks = layout_.blocks();
    if (kTapCount > 0 && first_row == 0) rows_of<kTapCount>(chunk, 0, 0).template advance<kTileRows>();

    Lookahead& ahead = chunk.ahead;
    Lookahead::Cursor cursor = ahead.cursor;
    const float* weight = weights_of(strip, kWidth);
    Vector sums[kTileRows * 2];
#pragma GCC unroll 24
    for (int i = 0; i < kTileRows * 2; ++i) {
      sums[i] = hn::Load(tag, weight - kChannelBlock * kWidth + i % 2 * kLanes);
    }
    for (int block = 0; block < blocks; ++block, weight += kChannelBlock / kPack<T> * kWidth) {
      const T* rows = chunk.panel + block * PanelLayout::kBlockFloats + first_row * kChannelBlock;
      const int depth = layout_.block(block).depth;
      const int next_row = block + 1 < blocks ? first_row : first_row + kTileRows;
      auto next =
          rows_of<kTapCount>(chunk, block + 1 < blocks ? block + 1 : 0, next_row < kChunk ? next_row : 0);
#pragma GCC unroll 1
      for (int column = 0; column < (kTapCount > 0 ? kChannelBlock : depth); column += kTurnColumns) {
        ahead.fetch_line(cursor);
        if (kTapCount > 0 && next_row < kChunk) next.template advance<kTileRows / kTurns>();
        if (column >= depth) continue;
#pragma GCC unroll 8
        for (int k = column; k < column + kTurnColumns; k += kFold * kPack<T>) {
          const Vector left = hn::Load(tag, weight + k / kPack<T> * kWidth);
          const Vector right = hn::Load(tag, weight + k / kPack<T> * kWidth + kLanes);
#pragma GCC unroll 12
          for (int row = 0; row < kTileRows; ++row) {
            const Vector value = repeat<kFold>(rows + row * kChannelBlock + k);
            sums[2 * row] = multiply_add<T>(value, left, sums[2 * row]);
            sums[2 * row + 1] = multiply_add<T>(value, right, sums[2 * row + 1]);
          }
        }
      }
    }
    ahead.cursor = cursor;

    unfold<kFold>(sums);
    const ptrdiff_t pitch = pitch_;
    float* out = chunk.result + first_row * pitch + strip;
#pragma GCC unroll 24
    for (int i = 0; i < kTileRows * kWidth / kLanes; ++i) {
      hn::Store(sums[i], tag, out + i * kLanes / kWidth * pitch + i * kLanes % kWidth);
    }
  }

  // Here a gathered vector is multiplied whole, so it never has to pass through the panel.
  template <int kWidth, int kTapCount>
  HWY_NOINLINE void multiply_narrow(Chunk& chunk) const {
    constexpr int kSums = kHas32Registers ? 16 : 8;
    constexpr int kRows = kSums / kWidth;
    const Floats tag;
    const int blocks = layout_.blocks();
    Lookahead& ahead = chunk.ahead;
    Lookahead::Cursor cursor = ahead.cursor;
    for (int first_row = 0; first_row < kChunk; first_row += kRows) {
      const float* weight = weights_of(0, kWidth);
      Vector sums[kSums];
#pragma GCC unroll 16
      for (int i = 0; i < kSums; ++i) {
        sums[i] = hn::Load(tag, weight - kChannelBlock * kWidth + i % kWidth * kLanes);
      }
      for (int block = 0; block < blocks; ++block) {
        const auto rows = rows_of<kTapCount>(chunk, block, first_row);
#pragma GCC unroll 8
        for (int line = 0; line < (kRows + 2) / 3; ++line) ahead.fetch_line(cursor);
#pragma GCC unroll 4
        for (int k = 0; k < kChannelBlock; k += kLanes, weight += kLanes * kWidth) {
#pragma GCC unroll 16
          for (int row = 0; row < kRows; ++row) {
            const Vector values =
                kTapCount > 0 ? rows.gathered(row, k) : load_floats(tag, rows.place(row, k));
#pragma GCC unroll 8
            for (int c = 0; c < kWidth; ++c) {
              sums[row * kWidth + c] =
                  hn::MulAdd(values, hn::Load(tag, weight + c * kLanes), sums[row * kWidth + c]);
            }
          }
        }
      }
      unfold<kLanes>(sums);
#pragma GCC unroll 4
      for (int i = 0; i < kSums / kLanes; ++i) {
        hn::Store(sums[i], tag, chunk.result + first_row * kWidth + i * kLanes);
      }
    }
    ahead.cursor = cursor;
  }

  const PanelLayout& layout_;
  int pitch_;
  float* packed_;
};

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
