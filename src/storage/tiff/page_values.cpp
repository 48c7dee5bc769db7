#include "storage/tiff/page_values.h"

#include <algorithm>

#include "base/error.h"
#include "storage/block_source.h"
#include "storage/open_file.h"
#include "storage/tiff/handle.h"

namespace ag::storage::tiff {
namespace {

// Values that lie densely, from an origin in the page on.
struct Layout {
  Layout(Shape first, const Shape& shape, const Page& page)
      : origin(std::move(first)), strides(dense_strides(shape, static_cast<int64_t>(page.type.bytes()))) {}

  int64_t offset_of(const Shape& place) const {
    int64_t offset = 0;
    for (size_t d = 0; d < place.size(); ++d) offset += (place[d] - origin[d]) * strides[d];
    return offset;
  }

  Shape origin;
  Shape strides;
};

// Calls copy(offset in `from`, offset in `to`, bytes) for each run of the part that is unbroken in both.
template <class Copy>
void for_each_run(const Region& part, const Layout& from, const Layout& to, const Copy& copy) {
  const int64_t row_bytes = part.count[kColumns] * from.strides[kColumns];
  const bool are_whole_rows = row_bytes == from.strides[kRows] && row_bytes == to.strides[kRows];
  const int64_t rows = are_whole_rows ? part.count[kRows] : 1;
  for (int64_t z = 0; z < part.count[kDepth]; ++z) {
    for (int64_t y = 0; y < part.count[kRows]; y += rows) {
      const auto start_in = [&](const Layout& layout) {
        return layout.offset_of(part.start) + z * layout.strides[kDepth] + y * layout.strides[kRows];
      };
      copy(start_in(from), start_in(to), rows * row_bytes);
    }
  }
}

void read_dense(const Plane& plane, const Region& part, const Layout& block, std::span<std::byte> values) {
  const Page& page = *plane.page;
  const OpenFile file(plane.file->path());
  const int64_t start = page.dense_start.value() + plane.following * page.bytes();
  for_each_run(part, {Shape(kPageAxes), page.shape, page}, block,
               [&](int64_t from, int64_t to, int64_t bytes) {
                 file.read(start + from, values.subspan(to, bytes));
                 if (plane.file->is_swapped) swap_bytes(values.subspan(to, bytes), page.type.number);
               });
}

// Values are packed from the highest bit on, and each row starts a new byte.
template <class T>
void unpack_row(const std::byte* packed, unsigned bits, std::span<T> row) {
  uint32_t held = 0;
  unsigned held_bits = 0;
  for (T& value : row) {
    for (; held_bits < bits; held_bits += 8) held = held << 8U | static_cast<uint32_t>(*packed++);
    held_bits -= bits;
    value = static_cast<T>(held >> held_bits & ((1U << bits) - 1));
  }
}

// Each has a handle of its own, so that threads decode side by side.
class Decoder {
 public:
  // Reads no other page's tags, and only those places of strips that it needs.
  explicit Decoder(const Plane& plane)
      : plane_(plane), page_(*plane.page), tiff_(plane.file->path(), "rmchO") {
    if (!tiff_ || TIFFSetSubDirectory(*tiff_, page_.directory) == 0) fail();
    if (tiff_.get<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG && page_.shape[kInterleaved] == 3 &&
        tiff_.get<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
      TIFFSetField(*tiff_, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    tiff_.forget_error();
  }

  // The last strip is only as long as it has to be, but every tile is whole.
  int64_t rows_of(const Shape& origin) const {
    if (is_tiled()) return page_.segment[kDepth] * page_.segment[kRows];
    return std::min(page_.segment[kRows], page_.shape[kRows] - origin[kRows]);
  }

  // Fills the rows of the segment that starts there.
  void decode(const Shape& origin, std::byte* values) const {
    const int64_t rows = rows_of(origin);
    const int64_t row_values = page_.segment[kColumns] * page_.segment[kInterleaved];
    const int64_t row_bytes = (row_values * page_.bits + 7) / 8;
    if (page_.bits % 8 == 0) return decompress(origin, {values, static_cast<size_t>(rows * row_bytes)});
    std::vector<std::byte> packed(rows * row_bytes);
    decompress(origin, packed);
    const auto unpack_to = [&](auto* first) {
      for (int64_t row = 0; row < rows; ++row)
        unpack_row(&packed[row * row_bytes], page_.bits, std::span(first + row * row_values, row_values));
    };
    page_.bits < 8 ? unpack_to(reinterpret_cast<uint8_t*>(values))
                   : unpack_to(reinterpret_cast<uint16_t*>(values));
  }

 private:
  bool is_tiled() const { return TIFFIsTiled(*tiff_) != 0; }

  void decompress(const Shape& origin, std::span<std::byte> bytes) const {
    const uint32_t index =
        is_tiled() ? TIFFComputeTile(*tiff_, origin[kColumns], origin[kRows], origin[kDepth], origin[kPlanar])
                   : TIFFComputeStrip(*tiff_, origin[kRows], origin[kPlanar]);
    // A sparse file leaves out tiles of zeros.
    if (is_tiled() && TIFFGetStrileByteCount(*tiff_, index) == 0 && TIFFGetStrileOffset(*tiff_, index) == 0) {
      std::ranges::fill(bytes, std::byte{});
    } else if (page_.segment[kDepth] > 1) {
      // The library's own reading stops after such a tile's first slice.
      std::vector<std::byte> raw(TIFFGetStrileByteCount(*tiff_, index));
      if (TIFFReadRawTile(*tiff_, index, raw.data(), std::ssize(raw)) != std::ssize(raw) ||
          TIFFReadFromUserBuffer(*tiff_, index, raw.data(), std::ssize(raw), bytes.data(),
                                 std::ssize(bytes)) == 0) {
        fail();
      }
    } else {
      const auto read = is_tiled() ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
      if (read(*tiff_, index, bytes.data(), std::ssize(bytes)) != std::ssize(bytes)) fail();
    }
    if (!tiff_.error().empty()) fail();
  }

  [[noreturn]] void fail() const {
    refuse("{}: the values of page {} cannot be read{}", plane_.file->path().string(),
           &page_ - plane_.file->pages.data() + 1, tiff_.error().empty() ? "" : " (" + tiff_.error() + ")");
  }

  const Plane& plane_;
  const Page& page_;
  Handle tiff_;
};

}  // namespace

void read_block(const Plane& plane, const Shape& origin, const Shape& block, std::span<std::byte> values) {
  const Page& page = *plane.page;
  const Region wanted = BlockRange({Shape(kPageAxes), page.shape}, block).part(origin);
  const Layout to(origin, block, page);
  if (page.dense_start) return read_dense(plane, wanted, to, values);

  const Decoder decoder(plane);
  const BlockRange segments(wanted, page.segment);
  std::vector<std::byte> spare;
  for (int64_t i = 0; i < segments.size(); ++i) {
    const Layout from(segments.origin(i), page.segment, page);
    const Region part = segments.part(from.origin);
    const int64_t rows = decoder.rows_of(from.origin);
    if (part.start == from.origin && page.segment[kDepth] == 1 && page.segment[kColumns] == block[kColumns] &&
        from.origin[kRows] + rows <= origin[kRows] + block[kRows]) {
      decoder.decode(from.origin, &values[to.offset_of(from.origin)]);
      continue;
    }
    spare.resize(rows * from.strides[kRows]);
    decoder.decode(from.origin, spare.data());
    for_each_run(part, from, to, [&](int64_t source, int64_t target, int64_t bytes) {
      std::copy_n(&spare[source], bytes, &values[target]);
    });
  }
}

}  // namespace ag::storage::tiff
