// result = bias + gathered rows @ weights for one chunk, in register tiles of the weights' strips. The lanes
// that a channel has in a folded strip are added up at the end.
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
#include "kernels/cpu/strips-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

// A thread's work on one chunk after another.
template <class T>
struct Chunk {
  static size_t scratch_floats(const PanelLayout& layout, const Strips& strips) {
    const size_t runs = (layout.blocks() + kTaps) * sizeof(ColumnRun) / sizeof(float);
    return size_t{kChunk} * (layout.columns() + strips.pitch()) + round_up<size_t>(runs, kChannelBlock);
  }

  // The scratch holds the panel, the result and the list of runs.
  Chunk(const Gather& source, const PanelLayout& layout, const Strips& strips, float* scratch)
      : gather(source),
        in_place(gather.only_copies() && can_take(layout.source_pitch(), strips)),
        panel(reinterpret_cast<T*>(scratch)),
        result(scratch + layout.columns() * kChunk),
        rows{{reinterpret_cast<ColumnRun*>(result + strips.pitch() * kChunk), size_t{0}},
             layout.source_pitch()} {
    if (strips.end() < strips.pitch()) std::fill_n(result, kChunk * strips.pitch(), 0.0F);
    if (!in_place && layout.blocks() > 0) lay_out_panel(layout, strips);
  }

  // Whether the products can take rows of this pitch.
  static bool can_take(int pitch, const Strips& strips) {
    return strips.is_tiled() && pitch >= std::max(kLeastColumns, strips.largest_fold() * kPack<T>);
  }

  // Blocks that are as narrow as what is gathered can be written in whole vectors.
  void lay_out_panel(const PanelLayout& layout, const Strips& strips) {
    const int pitch = layout.source_pitch();
    const int gathered = pitch == 1 ? kOneChannelPitch : std::min(pitch, kChannelBlock);
    const int width = can_take(gathered, strips) ? gathered : kChannelBlock;
    const int columns = layout.groups() * pitch;
    rows = {{rows.runs.data(), static_cast<size_t>(ceil_div(columns, width))}, width};
    for (int column = 0; column < columns; column += width) {
      const int depth =
          width == pitch ? layout.source_channels() : layout.block(column / kChannelBlock).depth;
      rows.runs[column / width] = {panel + column * kChunk, column, depth};
    }
    // The last block may end in columns that no gather writes but a folded product reads.
    std::fill_n(panel + rows.runs.back().first_column * kChunk, width * kChunk, T{});
  }

  AG_INLINE void start(int64_t first_voxel, const NextChunk& next) {
    first = first_voxel;
    ahead.clear();
    gather.prefetch(next, ahead);
    if (!in_place) return gather.find_taps(first, taps);
    rows.runs = {rows.runs.data(), static_cast<size_t>(gather.find_rows(first, panel, rows.runs.data()))};
  }

  // Completes the rows.
  AG_INLINE void fill() {
    if (!in_place) gather.fill(first, taps, panel, static_cast<int>(rows.pitch));
  }

  ChunkTaps taps;
  const Gather& gather;
  bool in_place;
  T* panel;
  float* result;
  Rows rows;
  Lookahead ahead;
  int64_t first = 0;
};

// T is the element type of the panel, and of the weights unless the result is narrow.
template <class T>
class Product {
 public:
  // `packed` has room for packed_floats() floats.
  Product(const PanelLayout& layout, const Strips& strips, float* packed)
      : layout_(layout), strips_(strips), packed_(packed) {}

  static int packed_floats(const Strips& strips) { return strips.floats() + kChannelBlock * strips.pitch(); }

  // Packs one strip. The bias is optional.
  void pack(int strip, const WeightIndex& index, const float* weight, const float* bias) const {
    with_power_of_two<kStrip>(strips_.end() - strip, [&](auto width) HWY_ATTR {
      using Packed = std::conditional_t<(width < kLeastTiled), float, T>;
      constexpr int kWidth = width;
      constexpr int kFold = fold_for(width);
      constexpr int kColumns = kFold * kPack<Packed>;
      const int channels = std::min<int>(width, strips_.channels() - strip);
      int places[width] = {};
      std::fill_n(bias_of(strip), width * kFold, 0.0F);
      for (int c = 0; c < channels; ++c) {
        places[c] = index.of_channel(strip + c);
        if (bias) bias_of(strip)[first_lane(width, c)] = bias[strip + c];
      }
      auto* packed = reinterpret_cast<Packed*>(weights_of(strip));
      for (int first = 0; first < layout_.columns(); first += kChannelBlock) {
        HWY_ALIGN float block[kChannelBlock * width] = {};
        for (int k = 0; k < kChannelBlock; ++k) {
          const int place = index.of_column(first + k);
          if (place == WeightIndex::kPadding) continue;
          float* column = block + k / kColumns * kColumns * width + k % kColumns;
#pragma GCC unroll 32
          for (int c = 0; c < kWidth; ++c) {
            if (c < channels) column[first_lane(width, c) * kPack<Packed>] = (weight + place)[places[c]];
          }
        }
        for (int i = 0; i < kChannelBlock * width; i += kLanes, packed += kLanes) {
          store_floats(hn::Load(Floats(), block + i), Floats(), packed);
        }
      }
    });
  }

  // Gathers too. The chunk's rows are left complete only if `keeps_rows` asks for it.
  AG_INLINE void multiply(Chunk<T>& chunk, bool keeps_rows) const {
    const bool fused = !chunk.in_place && layout_.source_pitch() >= kChannelBlock &&
                       layout_.largest_group() <= 2 && chunk.taps.stray == 0 &&
                       (kPack<T> == 1) == (chunk.gather.element() == Element::fp32) &&
                       (strips_.is_tiled() || !keeps_rows);
    if (!fused) chunk.fill();
    for (int strip = 0; strip < strips_.end();) {
      with_power_of_two<4>(fused && strip == 0 ? 2 * layout_.largest_group() : 1,
                           [&](auto twice_taps) HWY_ATTR {
                             with_power_of_two<kStrip>(strips_.end() - strip, [&](auto width) HWY_ATTR {
                               if constexpr (width < kLeastTiled) {
                                 multiply_narrow<width, twice_taps / 2>(chunk);
                               } else {
                                 multiply_strip<width, twice_taps / 2>(chunk, strip);
                               }
                               strip += width;
                             });
                           });
    }
  }

 private:
  static constexpr int kTileRows = kHas32Registers ? 12 : 6;

  float* weights_of(int strip) const { return packed_ + strips_.offset_of(strip); }
  float* bias_of(int strip) const { return packed_ + strips_.floats() + strip * kChannelBlock; }

  template <int kTapCount>
  AG_INLINE auto rows_of(const Chunk<T>& chunk, int block, int row) const {
    return RowGather<std::max(kTapCount, 1), T>(chunk.taps, layout_.block(block), layout_.source_pitch(), row,
                                                chunk.panel + block * PanelLayout::kBlockFloats);
  }

  // Each round adds neighbouring Units of lanes, and packs two vectors into one.
  template <class Unit, int kCount>
  AG_INLINE static void add_neighbours(Vector (&sums)[kCount], int vectors, int remaining) {
    const hn::Repartition<Unit, Floats> units;
#pragma GCC unroll 4
    for (int half = vectors / 2; half >= remaining; half /= 2) {
#pragma GCC unroll 12
      for (int i = 0; i < half; ++i) {
        const auto low = hn::BitCast(units, sums[2 * i]);
        const auto high = hn::BitCast(units, sums[2 * i + 1]);
        sums[i] = hn::Add(hn::BitCast(Floats(), hn::ConcatEven(units, high, low)),
                          hn::BitCast(Floats(), hn::ConcatOdd(units, high, low)));
      }
    }
  }

  // Leaves a tile's rows one after another, with one lane for each channel.
  template <int kFold>
  AG_INLINE static void unfold(Vector (&sums)[kTileRows * 2]) {
    if constexpr (kFold > 1) {
#pragma GCC unroll 12
      for (int row = 0; row < kTileRows; ++row) {
        const Vector even = sums[2 * row];
        const Vector odd = sums[2 * row + 1];
        sums[row] = hn::Add(hn::OddEven(odd, even), hn::Reverse2(Floats(), hn::OddEven(even, odd)));
      }
      add_neighbours<uint64_t>(sums, kTileRows, kTileRows * 2 / kFold);
    }
  }

  // kColumns columns of a tile, whose rows are `step` bytes apart.
  template <int kWidth, int kColumns>
  AG_INLINE static void add_products(const T* rows, ptrdiff_t step, const float* weight,
                                     Vector (&sums)[kTileRows * 2]) {
    constexpr int kFold = fold_for(kWidth);
    // One register and the step address three rows. The compiler would rather spend one on each.
    const char* triples[kTileRows / 3];
#pragma GCC unroll 4
    for (int i = 0; i < kTileRows / 3; ++i) {
      triples[i] = i == 0 ? reinterpret_cast<const char*>(rows) : triples[i - 1] + 3 * step;
      if (!__builtin_constant_p(step)) asm("" : "+r"(triples[i]), "+r"(step));
    }
#pragma GCC unroll 8
    for (int k = 0; k < kColumns; k += kFold * kPack<T>) {
      const Vector left = hn::Load(Floats(), weight + k / kPack<T> * kWidth);
      const Vector right = hn::Load(Floats(), weight + k / kPack<T> * kWidth + kLanes);
#pragma GCC unroll 12
      for (int row = 0; row < kTileRows; ++row) {
        const Vector value = repeat<kFold>(triples[row / 3] + row % 3 * step + k * sizeof(T));
        sums[2 * row] = multiply_add<T>(value, left, sums[2 * row]);
        sums[2 * row + 1] = multiply_add<T>(value, right, sums[2 * row + 1]);
      }
    }
  }

  template <int kWidth>
  AG_INLINE void multiply_rows(Chunk<T>& chunk, int first_row, const float* weights,
                               Vector (&sums)[kTileRows * 2]) const {
    constexpr int kTurnColumns = std::max(kLeastColumns, fold_for(kWidth) * kPack<T>);
    const ptrdiff_t pitch = chunk.rows.pitch;
    Lookahead::Cursor cursor = chunk.ahead.cursor;
    for (const ColumnRun& run : chunk.rows.runs) {
      const T* values = static_cast<const T*>(run.values) + first_row * pitch;
      const T* end = values + run.depth;
      const float* weight = weights + run.first_column * (kWidth / kPack<T>);
      do {
        chunk.ahead.fetch_line(cursor);
        add_products<kWidth, kTurnColumns>(values, pitch * sizeof(T), weight, sums);
        weight += kTurnColumns / kPack<T> * kWidth;
      } while ((values += kTurnColumns) < end);
    }
    chunk.ahead.cursor = cursor;
  }

  // Each block of the tile is gathered while the one before it is multiplied.
  template <int kWidth, int kTapCount>
  AG_INLINE void gather_and_multiply(Chunk<T>& chunk, int first_row, const float* weight,
                                     Vector (&sums)[kTileRows * 2]) const {
    constexpr int kTurns = std::gcd(kTileRows, std::min(4, kChannelBlock / fold_for(kWidth) / kPack<T>));
    constexpr int kTurnColumns = kChannelBlock / kTurns;
    const int blocks = layout_.blocks();
    if (first_row == 0) rows_of<kTapCount>(chunk, 0, 0).template advance<kTileRows>();

    Lookahead::Cursor cursor = chunk.ahead.cursor;
    for (int block = 0; block < blocks; ++block, weight += kChannelBlock / kPack<T> * kWidth) {
      const T* rows = chunk.panel + block * PanelLayout::kBlockFloats + first_row * kChannelBlock;
      const int depth = layout_.block(block).depth;
      const int next_row = block + 1 < blocks ? first_row : first_row + kTileRows;
      auto next =
          rows_of<kTapCount>(chunk, block + 1 < blocks ? block + 1 : 0, next_row < kChunk ? next_row : 0);
#pragma GCC unroll 1
      for (int column = 0; column < kChannelBlock; column += kTurnColumns) {
        chunk.ahead.fetch_line(cursor);
        if (next_row < kChunk) next.template advance<kTileRows / kTurns>();
        if (column >= depth) continue;
        add_products<kWidth, kTurnColumns>(rows + column, kChannelBlock * sizeof(T),
                                           weight + column / kPack<T> * kWidth, sums);
      }
    }
    chunk.ahead.cursor = cursor;
  }

  // kTapCount is the size of the groups to gather, or 0 if the chunk's rows are complete.
  template <int kWidth, int kTapCount>
  HWY_NOINLINE void multiply_strip(Chunk<T>& chunk, int strip) const {
    const float* weights = weights_of(strip);
    const float* bias = bias_of(strip);
    const ptrdiff_t pitch = strips_.pitch();
    float* out = chunk.result + strip;
#pragma GCC unroll 1
    for (int row = 0; row < kChunk; row += kTileRows, out += kTileRows * pitch) {
      multiply_tile<kWidth, kTapCount>(chunk, row, weights, bias, out, pitch);
    }
  }

  template <int kWidth, int kTapCount>
  AG_INLINE void multiply_tile(Chunk<T>& chunk, int first_row, const float* weights, const float* bias,
                               float* out, ptrdiff_t pitch) const {
    const Floats tag;
    Vector sums[kTileRows * 2];
#pragma GCC unroll 24
    for (int i = 0; i < kTileRows * 2; ++i) sums[i] = hn::Load(tag, bias + i % 2 * kLanes);
    if constexpr (kTapCount == 0) {
      multiply_rows<kWidth>(chunk, first_row, weights, sums);
    } else {
      gather_and_multiply<kWidth, kTapCount>(chunk, first_row, weights, sums);
    }

    unfold<fold_for(kWidth)>(sums);
    asm("" : "+r"(pitch));  // or each row's offset would be kept, at the cost of the inner loop's registers
#pragma GCC unroll 24
    for (int i = 0; i < kTileRows * kWidth / kLanes; ++i) {
      float* place = out + i * kLanes / kWidth * pitch + i * kLanes % kWidth;
      if (kWidth < kLanes && pitch > kWidth) {
        // Two rows, each of which ends in padding.
        hn::Store(hn::ConcatLowerLower(tag, hn::Zero(tag), sums[i]), tag, place);
        hn::Store(hn::ConcatUpperUpper(tag, hn::Zero(tag), sums[i]), tag, place + pitch);
      } else {
        hn::Store(sums[i], tag, place);
      }
    }
  }

  // Here a gathered vector is multiplied whole, so it never has to pass through the panel.
  template <int kWidth, int kTapCount>
  HWY_NOINLINE void multiply_narrow(Chunk<T>& chunk) const {
    constexpr int kSums = kHas32Registers ? 16 : 8;
    constexpr int kRows = kSums / kWidth;
    const Floats tag;
    const int blocks = layout_.blocks();
    Lookahead& ahead = chunk.ahead;
    Lookahead::Cursor cursor = ahead.cursor;
    for (int first_row = 0; first_row < kChunk; first_row += kRows) {
      const float* weight = weights_of(0);
      Vector sums[kSums];
#pragma GCC unroll 16
      for (int i = 0; i < kSums; ++i) {
        sums[i] = hn::Load(tag, bias_of(0) + i % kWidth * kLanes);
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
      add_neighbours<float>(sums, kSums, kSums / kLanes);
#pragma GCC unroll 4
      for (int i = 0; i < kSums / kLanes; ++i) {
        hn::Store(sums[i], tag, chunk.result + first_row * kWidth + i * kLanes);
      }
    }
    ahead.cursor = cursor;
  }

  const PanelLayout& layout_;
  Strips strips_;
  float* packed_;
};

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
