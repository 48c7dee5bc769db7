#include "storage/tiff/pages.h"

#include <algorithm>
#include <fstream>
#include <map>

#include "base/error.h"
#include "base/limits.h"
#include "storage/open_file.h"
#include "storage/tiff/handle.h"

namespace ag::storage::tiff {
namespace {

constexpr uint16_t kMetamorphPlanesTag = 33629;
constexpr uint16_t kFluoViewStampTag = 34362;
constexpr uint16_t kZeissInfoTag = 34412;

struct Entry {
  uint64_t count;
  uint64_t short_value;  // if that is what it holds
};

// The entries of the current page as the file has them, with those that the library does not show.
std::map<uint64_t, Entry> entries_of(const Handle& tiff, const OpenFile& file) {
  const bool is_big_endian = TIFFIsBigEndian(*tiff) != 0;
  const auto number = [&](std::span<const std::byte> bytes) {
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size(); ++i)
      value = value << 8U | static_cast<uint64_t>(bytes[is_big_endian ? i : bytes.size() - 1 - i]);
    return value;
  };
  const size_t word = TIFFIsBigTIFF(*tiff) != 0 ? 8 : 4;
  const size_t entry_bytes = 4 + 2 * word;
  const auto start = static_cast<int64_t>(TIFFCurrentDirOffset(*tiff));
  std::vector<std::byte> count(word == 8 ? 8 : 2);
  file.read(start, count);
  // The offset of the next page follows, which the library would take for 0 if it were cut off.
  std::vector<std::byte> table(number(count) * entry_bytes + word);
  file.read(start + std::ssize(count), table);
  std::map<uint64_t, Entry> entries;
  for (std::span<const std::byte> rest = table; rest.size() >= entry_bytes; rest = rest.subspan(entry_bytes))
    entries[number(rest.first(2))] = {number(rest.subspan(4, word)), number(rest.subspan(4 + word, 2))};
  return entries;
}

std::optional<NumberType> type_of(int format, int bits) {
  const auto one_of = [](int size, const std::map<int, Number>& numbers, int parts = 1) {
    return numbers.contains(size) ? std::optional(NumberType{numbers.at(size), parts}) : std::nullopt;
  };
  switch (format) {
    case SAMPLEFORMAT_UINT:
    case SAMPLEFORMAT_VOID:
      if (bits <= 16) return NumberType{bits <= 8 ? Number::uint8 : Number::uint16};
      return one_of(bits, {{32, Number::uint32}, {64, Number::uint64}});
    case SAMPLEFORMAT_INT:
      return one_of(bits, {{8, Number::int8}, {16, Number::int16}, {32, Number::int32}, {64, Number::int64}});
    case SAMPLEFORMAT_IEEEFP:
      return one_of(bits, {{16, Number::float16}, {32, Number::float32}, {64, Number::float64}});
    case SAMPLEFORMAT_COMPLEXIEEEFP: return one_of(bits, {{64, Number::float32}, {128, Number::float64}}, 2);
    default: return {};
  }
}

std::string name_of_codec(uint16_t compression) {
  static const std::map<uint16_t, std::string> unknown_to_library{
      {22610, "JPEG XR"},   {33003, "JPEG 2000"}, {33004, "JPEG 2000"}, {33005, "JPEG 2000"},
      {34712, "JPEG 2000"}, {34933, "PNG"},       {34934, "JPEG XR"},   {50002, "JPEG XL"}};
  if (unknown_to_library.contains(compression)) return unknown_to_library.at(compression);
  const TIFFCodec* codec = TIFFFindCODEC(compression);
  return codec ? codec->name : fmt::format("scheme {}", compression);
}

// What the library would fail on, or worse, would read as other values than were written.
std::string problem_of(const Handle& tiff, const Page& page, const std::map<uint64_t, Entry>& entries) {
  const auto compression = tiff.get<uint16_t>(TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(compression) == 0 || compression == COMPRESSION_OJPEG ||
      compression == COMPRESSION_SGILOG || compression == COMPRESSION_SGILOG24) {
    return fmt::format("it is compressed with {}, which cannot be read; save it with LZW, Deflate or zstd",
                       name_of_codec(compression));
  }
  constexpr std::array kTakePredictors{COMPRESSION_LZW,  COMPRESSION_ADOBE_DEFLATE, COMPRESSION_DEFLATE,
                                       COMPRESSION_LZMA, COMPRESSION_ZSTD,          COMPRESSION_PIXARLOG};
  if (const auto found = entries.find(TIFFTAG_PREDICTOR);
      found != entries.end() && found->second.short_value > PREDICTOR_NONE &&
      std::ranges::count(kTakePredictors, compression) == 0) {
    return fmt::format("it has a predictor, which TIFF does not define for its compression ({})",
                       name_of_codec(compression));
  }
  if (tiff.get<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR &&
      (compression != COMPRESSION_JPEG || page.shape[kPlanar] > 1)) {
    std::array<uint16_t, 2> factors{};
    TIFFGetFieldDefaulted(*tiff, TIFFTAG_YCBCRSUBSAMPLING, factors.data(), &factors[1]);
    if (factors[0] * factors[1] > 1) return "its colours are subsampled YCbCr; save it as RGB";
  }
  if (page.shape[kDepth] > 1 && TIFFIsTiled(*tiff) == 0)
    return "it has a depth (ImageDepth) without tiles; save it with a page for each slice";
  constexpr int64_t kRoomyTile = 1 << 26;
  if (value_count(page.segment) > std::max(kRoomyTile, 4 * value_count(page.shape)))
    return fmt::format("its tiles are far larger than the page ({})", page.storage);
  return {};
}

std::optional<int64_t> dense_start_of(const Handle& tiff, const Page& page) {
  if (tiff.get<uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE || TIFFIsTiled(*tiff) != 0 ||
      tiff.get<uint16_t>(TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB ||
      page.bits != 8 * static_cast<int>(page.type.bytes())) {
    return {};
  }
  const uint64_t start = TIFFGetStrileOffset(*tiff, 0);
  const int64_t row_bytes = page.bytes() / page.shape[kPlanar] / page.shape[kRows];
  const BlockRange strips({Shape(kPageAxes), page.shape}, page.segment);
  uint64_t next = start;
  for (int64_t i = 0; i < strips.size(); ++i) {
    const uint64_t bytes = strips.part(strips.origin(i)).count[kRows] * row_bytes;
    if (TIFFGetStrileOffset(*tiff, i) != next || TIFFGetStrileByteCount(*tiff, i) < bytes) return {};
    next += bytes;
  }
  return static_cast<int64_t>(start);
}

void require_all_values(const Handle& tiff, const FileStamp& file, size_t number) {
  const uint32_t segments = TIFFIsTiled(*tiff) != 0 ? TIFFNumberOfTiles(*tiff) : TIFFNumberOfStrips(*tiff);
  const auto size = static_cast<uint64_t>(file.size());
  for (uint32_t i = 0; i < segments; ++i) {
    const uint64_t start = TIFFGetStrileOffset(*tiff, i);
    const uint64_t bytes = TIFFGetStrileByteCount(*tiff, i);
    if (start > size || bytes > size - start) {
      refuse("{}: it is truncated: page {} has values up to byte {}, and the file has {}",
             file.path().string(), number, start + bytes, size);
    }
  }
}

bool is_within_limits(const Shape& shape) {
  const double values = std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<>());
  return values > 0 && values <= static_cast<double>(kMostVoxels);
}

Page page_of(const Handle& tiff, const FileStamp& file, size_t number,
             const std::map<uint64_t, Entry>& entries) {
  const int64_t samples = tiff.get<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const bool is_planar = tiff.get<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const auto length = [&](uint32_t tag) -> int64_t { return tiff.get<uint32_t>(tag); };
  Page page{
      .directory = TIFFCurrentDirOffset(*tiff),
      .shape = {is_planar ? samples : 1, length(TIFFTAG_IMAGEDEPTH), length(TIFFTAG_IMAGELENGTH),
                length(TIFFTAG_IMAGEWIDTH), is_planar ? 1 : samples},
      .bits = tiff.get<uint16_t>(TIFFTAG_BITSPERSAMPLE),
      .is_preview = (tiff.get<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0};
  if (TIFFIsTiled(*tiff) != 0) {
    page.segment = {1, length(TIFFTAG_TILEDEPTH), length(TIFFTAG_TILELENGTH), length(TIFFTAG_TILEWIDTH),
                    page.shape[kInterleaved]};
    page.storage = fmt::format("tiles of {}x{}", page.segment[kRows], page.segment[kColumns]);
  } else {
    page.segment = {1, 1, std::min(length(TIFFTAG_ROWSPERSTRIP), page.shape[kRows]), page.shape[kColumns],
                    page.shape[kInterleaved]};
    page.storage = fmt::format("{}-row strips", page.segment[kRows]);
  }
  if (!is_within_limits(page.shape) || !is_within_limits(page.segment)) {
    refuse("{}: page {} is {}x{} in {}, which is empty or past the limit of {} values", file.path().string(),
           number, page.shape[kRows], page.shape[kColumns], page.storage, kMostVoxels);
  }
  if (const auto compression = tiff.get<uint16_t>(TIFFTAG_COMPRESSION); compression != COMPRESSION_NONE)
    page.storage += ", " + name_of_codec(compression);
  const std::string_view description = tiff.get<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  if (number == 1 || description.starts_with('{') || description.starts_with("shape="))
    page.description = description;
  require_all_values(tiff, file, number);

  const int format = tiff.get<uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const std::optional<NumberType> type = type_of(format, page.bits);
  page.type = type.value_or(NumberType());
  page.problem = type ? problem_of(tiff, page, entries)
                      : fmt::format("its values have {} bits in SampleFormat {}, which cannot be read",
                                    page.bits, format);
  if (page.problem.empty()) page.dense_start = dense_start_of(tiff, page);
  if (page.dense_start) page.segment[kRows] = 1;
  return page;
}

Resolution resolution_of(const Handle& tiff) {
  const auto unit = tiff.get<uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  return {tiff.get<float>(TIFFTAG_YRESOLUTION), tiff.get<float>(TIFFTAG_XRESOLUTION),
          unit == RESUNIT_INCH         ? "inch"
          : unit == RESUNIT_CENTIMETER ? "cm"
                                       : ""};
}

MicroManager micromanager_of(const Handle& tiff, const OpenFile& file) {
  constexpr int64_t kHeaderBytes = 8;
  constexpr uint32_t kStackWord = 54773648;
  constexpr uint32_t kNDTiffWord = 483729;
  uint32_t word = 0;
  // Other programs put the first page's values there.
  if (TIFFIsBigTIFF(*tiff) != 0 || TIFFGetStrileOffset(*tiff, 0) < TIFFCurrentDirOffset(*tiff))
    return MicroManager::none;
  file.read(kHeaderBytes, std::as_writable_bytes(std::span(&word, 1)));
  if (TIFFIsByteSwapped(*tiff) != 0) TIFFSwabLong(&word);
  return word == kStackWord    ? MicroManager::stack
         : word == kNDTiffWord ? MicroManager::ndtiff
                               : MicroManager::none;
}

}  // namespace

std::string Page::describe() const {
  return fmt::format("{}x{}{} of {}", shape[kRows], shape[kColumns],
                     samples() > 1 ? fmt::format(" with {} samples", samples()) : "",
                     storage::describe(type));
}

File::File(const std::filesystem::path& file, int64_t most_pages) : stamp(file) {
  const OpenFile bytes(file);
  if (!starts_as_tiff(file))
    refuse("{}: it is {}", file.string(), stamp.size() == 0 ? "empty" : "not a TIFF file");
  // Not mapped, since truncating a mapped file would crash the program, and with strips as they are stored.
  Handle tiff(file, "rmc");
  for (bool is_read = static_cast<bool>(tiff);; is_read = TIFFReadDirectory(*tiff) != 0) {
    if (!is_read || tiff.has_lost_tag()) {
      refuse("{}: it is truncated or damaged: the tags of page {} cannot be read{}", file.string(),
             pages.size() + 1, tiff.error().empty() ? "" : " (" + tiff.error() + ")");
    }
    const std::map<uint64_t, Entry> entries = entries_of(tiff, bytes);
    if (entries.contains(kZeissInfoTag)) {
      refuse("{}: it is a Zeiss LSM file, whose axes cannot be read; convert it to OME-TIFF", file.string());
    }
    if (entries.contains(kFluoViewStampTag) && !pages.empty()) {
      refuse("{}: it is a FluoView or Andor stack, whose axes cannot be read; convert it to OME-TIFF",
             file.string());
    }
    if (pages.empty()) {
      is_swapped = TIFFIsByteSwapped(*tiff) != 0;
      micromanager = micromanager_of(tiff, bytes);
      resolution = resolution_of(tiff);
      software = tiff.text(TIFFTAG_SOFTWARE);
      if (entries.contains(kMetamorphPlanesTag))
        metamorph_planes = static_cast<int64_t>(entries.at(kMetamorphPlanesTag).count);
    }
    pages.push_back(page_of(tiff, stamp, pages.size() + 1, entries));
    if (TIFFLastDirectory(*tiff) != 0) return;
    if (std::ssize(pages) == kMostPages)
      refuse("{}: it has over {} pages, which is the limit", file.string(), kMostPages);
    if (std::ssize(pages) == most_pages) return;
    tiff.forget_error();
  }
}

// Some programs flag every page, so one that is like the first is no preview of it.
std::vector<const Page*> File::main_pages() const {
  const auto first = std::ranges::find(pages, false, &Page::is_preview);
  const Page& model = first == pages.end() ? pages.front() : *first;
  std::vector<const Page*> main;
  for (const Page& page : pages) {
    if (!page.is_preview || (page.is_like(model) && page.bits == model.bits)) main.push_back(&page);
  }
  return main;
}

bool starts_as_tiff(const std::filesystem::path& path) {
  using namespace std::string_view_literals;
  std::string start(4, ' ');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

}  // namespace ag::storage::tiff
