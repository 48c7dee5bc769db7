#include "storage/scans/dicom_pixels.h"

#include <utility>

#include "base/module.h"
#include "base/text.h"
#include "storage/byte_stream.h"
#include "storage/open_file.h"
#include "storage/scans/binary_header.h"
#include "storage/scans/dicom_codec.h"

namespace ag::storage::scans::dicom {
namespace {

std::string_view name_of(Codec codec) {
  return std::array{"", "RLE", "JPEG", "JPEG-LS", "JPEG 2000"}[static_cast<int>(codec)];
}

Codec codec_of(const File& file) {
  static const std::string standard = "1.2.840.10008.1.2";
  static const std::map<std::string, Codec> codecs{
      {".5", Codec::rle},        {".4.50", Codec::jpeg},      {".4.51", Codec::jpeg},
      {".4.57", Codec::jpeg},    {".4.70", Codec::jpeg},      {".4.80", Codec::jpeg_ls},
      {".4.81", Codec::jpeg_ls}, {".4.90", Codec::jpeg_2000}, {".4.91", Codec::jpeg_2000}};
  const std::string& uid = file.text(Tag::transfer_syntax);
  if (file.syntax != File::Syntax::encapsulated && (uid.empty() || uid.starts_with(standard)))
    return Codec::none;
  if (uid.starts_with(standard) && codecs.contains(uid.substr(standard.size())))
    return codecs.at(uid.substr(standard.size()));
  refuse("{}: its transfer syntax, {:.64}, is none that can be read", file.stamp.path().string(), uid);
}

// Each byte of each sample has a segment of runs, the most significant byte first.
bool decode_rle(Bytes stored, const PixelFormat& format, std::span<std::byte> values) {
  constexpr size_t kTableSize = 64;
  const size_t size = size_of(format.number);
  const size_t segments = size * format.samples;
  if (stored.size() < kTableSize) return false;
  const BinaryHeader table{{stored.begin(), stored.begin() + kTableSize}};
  const auto entry = [&](size_t index) { return static_cast<size_t>(table.get({0, Number::uint32}, index)); };
  if (entry(0) != segments) return false;
  for (size_t segment = 0; segment < segments; ++segment) {
    size_t from = entry(segment + 1);
    const size_t end = std::min(segment + 1 < segments ? entry(segment + 2) : SIZE_MAX, stored.size());
    for (size_t to = segment / size * size + size - 1 - segment % size; to < values.size();) {
      if (from >= end) return false;
      const int code = std::to_integer<int>(stored[from++]);
      if (code == 128) continue;
      const bool is_run = code > 128;
      const size_t count = is_run ? 257 - code : code + 1;
      if (from + (is_run ? 1 : count) > end) return false;
      for (size_t i = 0; i < count && to < values.size(); ++i, to += segments)
        values[to] = stored[from + (is_run ? 0 : i)];
      from += is_run ? 1 : count;
    }
  }
  return true;
}

// Codecs make up what a codestream lacks, so it must end with its marker, before any padding.
bool is_whole_codestream(Bytes stored) {
  constexpr std::array kEnd{std::byte{0xFF}, std::byte{0xD9}};
  constexpr size_t kMostPadding = 64;
  const Bytes tail = stored.last(std::min(stored.size(), kMostPadding));
  return std::search(tail.begin(), tail.end(), kEnd.begin(), kEnd.end()) != tail.end();
}

// The other bits may hold an overlay, or anything.
void keep_stored_bits(const File& file, Number number, std::span<std::byte> bytes) {
  with_type(number, [&]<class T>(T /*kind*/) {
    if constexpr (std::is_integral_v<T>) {
      constexpr int kBits = 8 * sizeof(T);
      const auto stored = static_cast<int>(file.number_or(Tag::bits_stored, kBits));
      const int high =
          file.syntax == File::Syntax::encapsulated ? 0 : static_cast<int>(file.number_or(Tag::high_bit, 0));
      const int above = kBits - std::max(stored, high + 1);
      if (stored == kBits) return;
      for (T& value : std::span(reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)))
        value = static_cast<T>(static_cast<std::make_unsigned_t<T>>(value) << above) >> (kBits - stored);
    }
  });
}

void ybr_to_rgb(std::span<std::byte> bytes) {
  for (size_t i = 0; i < bytes.size(); i += 3) {
    const double y = std::to_integer<int>(bytes[i]);
    const double blue = std::to_integer<int>(bytes[i + 1]) - 128;
    const double red = std::to_integer<int>(bytes[i + 2]) - 128;
    for (size_t to = i;
         const double value : {y + 1.402 * red, y - 0.344136 * blue - 0.714136 * red, y + 1.772 * blue})
      bytes[to++] = static_cast<std::byte>(std::clamp<int64_t>(std::lround(value), 0, UINT8_MAX));
  }
}

Shape frame_block(const Scan& scan) {
  Shape block = scan.shape;
  std::fill_n(block.begin(), scan.axes.find('y'), 1);
  return block;
}

using Frames = std::shared_ptr<const std::vector<Frame>>;

class FrameBlocks final : public CachedBlocks {
 public:
  FrameBlocks(const Scan& scan, Frames frames, BlockCache& cache)
      : CachedBlocks(scan.path.string(), scan.stamps, scan.type, frame_block(scan), cache),
        frames_(std::move(frames)),
        stamps_(scan.stamps),
        strides_(dense_strides(scan.shape)) {
    const auto needs_module = [](const Frame& frame) {
      const Codec codec = codec_of(*frame.file);
      return codec != Codec::none && codec != Codec::rle;
    };
    if (std::ranges::none_of(*frames_, needs_module)) return;
    const ModuleFunction found = load_module("dicom", kDecodeFrame, ModuleSymbols::local);
    if (!found.address)
      scan.fail("it is compressed, but anisogrid was built without the codecs or cannot load them ({})",
                found.error);
    decode_ = reinterpret_cast<DecodeFrame*>(found.address);
  }

  std::vector<FileStamp> stamps() const override { return stamps_; }

  void require_unchanged(const Region& region) const override {
    const BlockRange blocks(region, block());
    const File* checked = nullptr;
    for (int64_t i = 0; i < blocks.size(); ++i) {
      const File* file = frame_at(blocks.origin(i)).file.get();
      if (std::exchange(checked, file) != file) file->stamp.require_unchanged();
    }
  }

 private:
  const Frame& frame_at(const Shape& origin) const {
    return (*frames_)[std::inner_product(origin.begin(), origin.end(), strides_.begin(), int64_t{0}) /
                      value_count(block())];
  }

  void load(const Shape& origin, std::span<std::byte> values) const override {
    const Frame& frame = frame_at(origin);
    if (!type().converted) return read(frame, values);
    std::vector<std::byte> stored(frame.format.bytes());
    read(frame, stored);
    with_type(frame.format.number, [&]<class T>(T /*kind*/) {
      std::ranges::transform(std::span(reinterpret_cast<const T*>(stored.data()), frame.format.values()),
                             reinterpret_cast<double*>(values.data()), [&](T value) {
                               return static_cast<double>(value) * frame.slope + frame.intercept;
                             });
    });
  }

  void read(const Frame& frame, std::span<std::byte> values) const {
    const File& file = *frame.file;
    file.syntax == File::Syntax::encapsulated ? read_compressed(frame, values) : read_plain(frame, values);
    keep_stored_bits(file, frame.format.number, values);
    if (file.text(Tag::photometric_interpretation).starts_with("YBR_FULL")) ybr_to_rgb(values);
  }

  static void read_plain(const Frame& frame, std::span<std::byte> values) {
    const File& file = *frame.file;
    const int64_t offset = frame.pixels.front().offset;
    const bool is_deflated = file.syntax == File::Syntax::deflated;
    const auto stream = is_deflated ? open_stream(file.stamp.path(), Encoding::deflate, file.data_set)
                                    : open_stream(file.stamp.path(), Encoding::raw, offset);
    stream->skip(is_deflated ? offset : 0);
    stream->read(values);
    stream->finish();
    if (file.syntax == File::Syntax::big_endian) swap_bytes(values, frame.format.number);
    if (frame.format.samples == 1 || file.number_or(Tag::planar_configuration, 0) == 0) return;
    const std::vector<std::byte> planes(values.begin(), values.end());
    const auto size = static_cast<int64_t>(size_of(frame.format.number));
    const int64_t pixels = frame.format.values() / frame.format.samples;
    gather(planes.data(), Shape{size, pixels * size}, Shape{pixels, frame.format.samples}, size,
           values.data());
  }

  void read_compressed(const Frame& frame, std::span<std::byte> values) const {
    const File& file = *frame.file;
    const OpenFile bytes(file.stamp.path());
    std::vector<std::byte> stored;
    for (const auto [offset, size] : frame.pixels) {
      stored.resize(stored.size() + size);
      bytes.read(offset, std::span(stored).last(size));
    }
    const PixelFormat& format = frame.format;
    const Codec codec = codec_of(file);
    const EncodedFrame encoded{codec,
                               static_cast<unsigned>(format.rows),
                               static_cast<unsigned>(format.columns),
                               static_cast<unsigned>(format.samples),
                               size_of(format.number),
                               stored};
    if (codec == Codec::rle ? decode_rle(stored, format, values)
                            : is_whole_codestream(stored) && decode_(encoded, values))
      return;
    refuse("{}: its {} data is truncated or damaged, or is not the image that its header describes",
           file.stamp.path().string(), name_of(codec));
  }

  Frames frames_;
  std::vector<FileStamp> stamps_;
  Shape strides_;
  DecodeFrame* decode_ = nullptr;
};

}  // namespace

void set_pixels(Scan& scan, std::vector<Frame> frames) {
  const Frame& first = frames.front();
  const bool has_one_rescale = std::ranges::all_of(frames, [&](const Frame& frame) {
    return frame.slope == first.slope && frame.intercept == first.intercept;
  });
  scan.type = has_one_rescale ? NumberType{first.format.number} : NumberType{.converted = true};
  scan.scale = has_one_rescale ? first.slope : 1;
  scan.offset = has_one_rescale ? first.intercept : 0;
  const std::string_view codec = name_of(codec_of(*first.file));
  scan.storage =
      fmt::format("DICOM, {}{}{}{}", count_of(scan.stamps.size(), "file"), codec.empty() ? "" : ", ", codec,
                  has_one_rescale ? "" : ", with a rescale for each slice");
  scan.open_blocks = [all = std::make_shared<const std::vector<Frame>>(std::move(frames))](
                         const Scan& whole, BlockCache& cache) {
    return std::make_unique<FrameBlocks>(whole, all, cache);
  };
}

}  // namespace ag::storage::scans::dicom
