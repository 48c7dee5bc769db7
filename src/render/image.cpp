#include "render/image.h"

#include <fmt/ranges.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "render/html.h"

namespace ag {
namespace {

constexpr Colour from_hex(uint32_t hex) {
  return {static_cast<uint8_t>(hex >> 16U), static_cast<uint8_t>(hex >> 8U), static_cast<uint8_t>(hex)};
}

using Stops = std::array<uint32_t, 5>;

// In the order of Ramp.
constexpr std::array kRampStops{Stops{0x000000, 0x404040, 0x808080, 0xbfbfbf, 0xffffff},
                                Stops{0x2a1458, 0x37588f, 0x21918c, 0x6ccb5f, 0xfbe83a},
                                Stops{0xf7fafd, 0xc4daef, 0x78aedb, 0x3478bb, 0x123f7d},
                                Stops{0x1a4f9c, 0x7fb2dc, 0xf5f5f3, 0xf0996f, 0xa81c28}};

std::string as_base64(std::span<const uint8_t> bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t first = 0; first < bytes.size(); first += 3) {
    const size_t count = std::min<size_t>(bytes.size() - first, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= uint32_t{bytes[first + i]} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[bits >> (18 - 6 * i) & 63U] : '=';
  }
  return text;
}

// The index after the last colour is transparent.
std::vector<uint8_t> as_png(std::span<const uint8_t> indices, int width, std::span<const Colour> colours) {
  std::vector<std::array<uint8_t, 4>> palette(colours.size() + 1);
  for (size_t i = 0; i < colours.size(); ++i) palette[i] = {colours[i][0], colours[i][1], colours[i][2], 255};
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = static_cast<png_uint_32>(indices.size() / width),
                  .format = PNG_FORMAT_RGBA_COLORMAP,
                  .flags = PNG_IMAGE_FLAG_FAST,
                  .colormap_entries = static_cast<png_uint_32>(palette.size())};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<uint8_t> bytes(size);
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, indices.data(), 0, palette.data()) == 0) {
    throw std::runtime_error(fmt::format("cannot make a PNG image: {}", image.message));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace

std::string as_css(const Colour& colour) { return fmt::format("#{:02x}", fmt::join(colour, "")); }

Colour distinct_colour(size_t index) {
  constexpr std::array kFirst{0x2f7ed8U, 0xf0962bU, 0x2fa882U, 0xd9536fU, 0x9673d3U,
                              0xe3cf45U, 0x5cc6e0U, 0xa6693cU, 0xee9fcbU, 0x93c14bU};
  if (index < kFirst.size()) return from_hex(kFirst[index]);
  Colour colour{};
  for (int i = 0; i < 3; ++i) {
    const double turns = static_cast<double>(index) * std::numbers::phi + i / 3.0;
    colour[i] = static_cast<uint8_t>(160 + 85 * std::cos(2 * std::numbers::pi * turns));
  }
  return colour;
}

Colour colour_on(Ramp ramp, double share) {
  const Stops& stops = kRampStops.at(static_cast<size_t>(ramp));
  const double place = share * static_cast<double>(stops.size() - 1);
  const size_t before = std::min(static_cast<size_t>(place), stops.size() - 2);
  Colour colour{};
  for (int i = 0; i < 3; ++i) {
    colour[i] = static_cast<uint8_t>(std::lround(std::lerp(
        from_hex(stops[before])[i], from_hex(stops[before + 1])[i], place - static_cast<double>(before))));
  }
  return colour;
}

Interval interval_of(std::vector<float> values, double outliers) {
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  if (values.empty()) return {};
  const auto ranked = [&](ptrdiff_t rank) {
    std::ranges::nth_element(values, values.begin() + rank);
    return double{values[rank]};
  };
  const auto skipped = static_cast<ptrdiff_t>(outliers * static_cast<double>(values.size()));
  const Interval interval{ranked(skipped), ranked(std::ssize(values) - 1 - skipped)};
  if (interval.low < interval.high) return interval;
  if (skipped > 0) return interval_of(std::move(values), 0);
  const double margin = interval.low == 0 ? 1 : std::abs(interval.low) / 10;
  return {interval.low - margin, interval.high + margin};
}

std::string html_legend(std::span<const Swatch> swatches) {
  constexpr size_t kMostListed = 12;
  std::string html;
  size_t named = 0;
  for (const Swatch& swatch : swatches) {
    if (swatch.name.empty() || ++named > kMostListed) continue;
    html += fmt::format(R"(<span><i style="background:{}"></i>{}</span>)", as_css(swatch.colour),
                        as_html_text(swatch.name));
  }
  if (named > kMostListed) html += fmt::format("<span>and {} more</span>", named - kMostListed);
  return fmt::format(R"(<div class="legend">{}</div>)", html);
}

Shading::Shading(Ramp ramp, const Interval& interval) : interval_(interval) {
  for (int i = 0; i < kShades; ++i) colours_.push_back(colour_on(ramp, i / (kShades - 1.0)));
  legend_ = fmt::format(
      R"html(<div class="legend ramp">{:.4g}<b style="background:linear-gradient(90deg,#{:06x})"></b>{:.4g}</div>)html",
      interval.low, fmt::join(kRampStops.at(static_cast<size_t>(ramp)), ",#"), interval.high);
}

Shading::Shading(std::span<const Swatch> swatches)
    : interval_{0, static_cast<double>(swatches.size())}, legend_(html_legend(swatches)) {
  for (const Swatch& swatch : swatches) colours_.push_back(swatch.colour);
}

std::string Shading::image(std::span<const float> values, int width) const {
  const auto shades = static_cast<double>(colours_.size());
  const double per_unit = shades / (interval_.high - interval_.low);
  std::vector<uint8_t> indices(values.size());
  std::ranges::transform(values, indices.begin(), [&](float value) {
    return static_cast<uint8_t>(
        std::isfinite(value) ? std::clamp((value - interval_.low) * per_unit, 0.0, shades - 1) : shades);
  });
  return "data:image/png;base64," + as_base64(as_png(indices, width, colours_));
}

}  // namespace ag
