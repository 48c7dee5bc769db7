#include "storage/tiff/stack_sink.h"

#include <cerrno>
#include <system_error>

#include "base/parallel.h"
#include "base/text.h"
#include "storage/image_sink.h"
#include "storage/tiff/handle.h"
#include "storage/tiff/imagej.h"
#include "storage/tiff/ome.h"
#include "storage/tiff/series_source.h"

namespace ag::storage::tiff {
namespace {

constexpr const char* kImageJOrder = "XYCZT";

int sample_format_of(Number number) {
  if (number >= Number::float16) return SAMPLEFORMAT_IEEEFP;
  return describe(NumberType{number}).starts_with('u') ? SAMPLEFORMAT_UINT : SAMPLEFORMAT_INT;
}

// How the image becomes pages, and what the first one says of them.
struct StackPlan {
  Number number;
  Compression compression;
  std::string order;  // of the five axes, the slowest first
  Shape shape;        // in that order
  int64_t strip_rows = 0;
  bool is_big = false;
  std::string description;
  Resolution resolution;
};

class StackSink final : public ImageSink {
 public:
  using ImageSink::ImageSink;

 private:
  const Series* input_series() const {
    const auto* source = dynamic_cast<const SeriesSource*>(geometry().input.get());
    return source ? &source->series() : nullptr;
  }

  Calibration calibration() const {
    if (const Series* series = input_series()) return series->calibration;
    if (!geometry().spacing) return {};
    const auto [z, y, x] = *geometry().spacing;
    // The resolution tags hold fractions of 32 bits, which are precise only near 1.
    const double unit = x >= 1e5 ? 1e6 : x >= 100 ? 1e3 : x >= 0.01 ? 1 : 1e-3;
    const std::string name = x >= 1e5 ? "m" : x >= 100 ? "mm" : x >= 0.01 ? "um" : "nm";
    return {{z / unit, name}, {y / unit, name}, {x / unit, name}};
  }

  StackPlan plan() const {
    // Neither ImageJ nor OME has float16.
    StackPlan plan{.number = layout().number == Number::float16 ? Number::float32 : layout().number,
                   .compression = layout().compression};
    const int64_t row_bytes = length('x') * static_cast<int64_t>(size_of(plan.number));
    const int64_t pages = length('t') * length('c') * length('z');
    constexpr int64_t kStripBytes = 256 << 10;
    plan.strip_rows = std::clamp<int64_t>(kStripBytes / row_bytes, 1, length('y'));
    // With room for the tags, and for values that compression makes longer.
    constexpr int64_t kMostClassicBytes = 4'200'000'000;
    plan.is_big = pages * (length('y') * row_bytes + 512) > kMostClassicBytes;

    const std::string input_order = input_series() ? input_series()->ome_order : "";
    const bool is_ome = plan.number != Number::int64 &&
                        (lower_case(file().path().stem().string()).ends_with(".ome") ||
                         !input_order.empty() || plan.is_big || plan.number == Number::float64);
    const std::string dimension_order = is_ome && !input_order.empty() ? input_order : kImageJOrder;
    plan.order = lower_case({dimension_order.rbegin(), dimension_order.rend()});
    std::map<char, int64_t> lengths;
    for (const char axis : plan.order) plan.shape.push_back(lengths[axis] = length(axis));
    const Calibration sizes = calibration();
    if (is_ome) {
      plan.description = ome_description(dimension_order, lengths, plan.number, sizes);
      constexpr double kCentimetre = 1e4;
      if (sizes.x.micrometres() > 0 && sizes.y.micrometres() > 0)
        plan.resolution = {kCentimetre / sizes.y.micrometres(), kCentimetre / sizes.x.micrometres(), "cm"};
    } else {
      plan.description = imagej_description({length('t'), length('z'), length('c')}, sizes, meaning().scale,
                                            plan.compression.level > 0);
      if (sizes.x.size > 0 && sizes.y.size > 0) plan.resolution = {1 / sizes.y.size, 1 / sizes.x.size};
    }
    return plan;
  }

  void require(const Handle& tiff, bool has_succeeded) const {
    if (has_succeeded) return;
    throw std::runtime_error(fmt::format("cannot write {}: {}", file().path().string(),
                                         errno != 0 ? std::generic_category().message(errno) : tiff.error()));
  }

  void start_page(const Handle& tiff, const StackPlan& plan, bool is_first) const {
    const auto set = [&](uint32_t tag, auto value) { require(tiff, TIFFSetField(*tiff, tag, value) != 0); };
    set(TIFFTAG_IMAGEWIDTH, static_cast<uint32_t>(length('x')));
    set(TIFFTAG_IMAGELENGTH, static_cast<uint32_t>(length('y')));
    set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(plan.number)));
    set(TIFFTAG_SAMPLESPERPIXEL, 1);
    set(TIFFTAG_SAMPLEFORMAT, sample_format_of(plan.number));
    set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    set(TIFFTAG_ROWSPERSTRIP, static_cast<uint32_t>(plan.strip_rows));
    set(TIFFTAG_COMPRESSION, plan.compression.level == 0              ? COMPRESSION_NONE
                             : plan.compression.codec == Filter::zstd ? COMPRESSION_ZSTD
                                                                      : COMPRESSION_ADOBE_DEFLATE);
    if (plan.resolution.x > 0) {
      set(TIFFTAG_XRESOLUTION, plan.resolution.x);
      set(TIFFTAG_YRESOLUTION, plan.resolution.y);
      set(TIFFTAG_RESOLUTIONUNIT, plan.resolution.unit.empty() ? RESUNIT_NONE : RESUNIT_CENTIMETER);
    }
    if (!is_first) return;
    set(TIFFTAG_IMAGEDESCRIPTION, plan.description.c_str());
    // Not in the description, which ImageJ keeps when someone corrects a prediction and saves it.
    set(TIFFTAG_SOFTWARE, mark().c_str());
  }

  std::vector<std::byte> encode(const StackPlan& plan, const Region& strip) const {
    std::vector<std::byte> values(value_count(strip.count) * size_of(plan.number));
    read(plan.order, strip, plan.number, values.data());
    if (plan.compression.level == 0) return values;
    // As single bytes, which are not shuffled.
    const Bytes encoded = encode_chunk(plan.compression, 1, values);
    return {encoded.begin(), encoded.end()};
  }

  // Strips are compressed side by side, some at a time, and the library only puts them in place.
  void write_file() override {
    constexpr int64_t kStripsAtOnce = 32;
    const StackPlan stack = plan();
    const BlockRange strips({Shape(5), stack.shape}, {1, 1, 1, stack.strip_rows, length('x')});
    const int64_t per_page = ceil_div(length('y'), stack.strip_rows);
    errno = 0;
    const Handle tiff(file().partial(), stack.is_big ? "w8" : "w");
    require(tiff, static_cast<bool>(tiff));
    for (int64_t first = 0; first < strips.size(); first += kStripsAtOnce) {
      std::vector<std::vector<std::byte>> encoded(std::min(kStripsAtOnce, strips.size() - first));
      parallel_for(std::ssize(encoded),
                   [&](int64_t i) { encoded[i] = encode(stack, strips.part(strips.origin(first + i))); });
      errno = 0;
      for (int64_t index = first; std::vector<std::byte> & bytes : encoded) {
        if (index % per_page == 0) start_page(tiff, stack, index == 0);
        require(tiff, TIFFWriteRawStrip(*tiff, index % per_page, bytes.data(), std::ssize(bytes)) >= 0);
        if (++index % per_page == 0) require(tiff, TIFFWriteDirectory(*tiff) != 0);
      }
    }
  }
};

}  // namespace

std::unique_ptr<ArraySink> create_stack(const std::filesystem::path& path, const Geometry& geometry) {
  return std::make_unique<StackSink>(path, geometry);
}

}  // namespace ag::storage::tiff
