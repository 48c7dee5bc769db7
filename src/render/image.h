// Values as colours, and grids of them as PNG images within a page.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ag {

using Colour = std::array<uint8_t, 3>;

// "#1a2b3c"
std::string as_css(const Colour& colour);

// Colours that are told apart easily. Past the first ten they are told apart only from their neighbours.
Colour distinct_colour(size_t index);

enum class Ramp { grey, heat, blue, diverging };

// At a share of the way along it, from 0 to 1.
Colour colour_on(Ramp ramp, double share);

struct Interval {
  double low = 0;
  double high = 1;
};

// That of the finite values, less this share of outliers at each end. It is never empty.
Interval interval_of(std::vector<float> values, double outliers);

struct Swatch {
  Colour colour;
  std::string name;  // empty to keep it out of the legend
};

std::string html_legend(std::span<const Swatch> swatches);

// Gives each value a colour. What is not finite is transparent.
class Shading {
 public:
  static constexpr int kShades = 255;

  Shading(Ramp ramp, const Interval& interval);

  // Values are indices into these, of which there are at most kShades.
  explicit Shading(std::span<const Swatch> swatches);

  const std::string& legend() const { return legend_; }

  // A data URI of the values, which go row by row.
  std::string image(std::span<const float> values, int width) const;

 private:
  std::vector<Colour> colours_;
  Interval interval_;
  std::string legend_;
};

}  // namespace ag
