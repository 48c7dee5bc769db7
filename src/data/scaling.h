// From the values in a file to those that a network sees, and back.
#pragma once

#include <cfloat>
#include <tuple>

#include "data/block.h"

namespace ag {

// What a Scaling does to one channel, but for its replacements. NaN stays NaN.
struct ChannelScaling {
  float operator()(double value) const {
    const auto scaled = static_cast<float>((value - offset) * factor);
    const float raised = scaled < low ? low : scaled;
    return raised > high ? high : raised;
  }

  double offset = 0;
  double factor = 1;
  float low = -FLT_MAX;
  float high = FLT_MAX;
};

// The model sees (value - offset) / scale in each channel, clipped to the bounds. Empty for no change.
struct Scaling {
  // A value of the file that is read as another, before it is scaled.
  struct Replacement {
    int channel;
    double from;
    double to;
  };

  static auto fields(auto& self) { return std::tie(self.offset, self.scale, self.bounds, self.replacements); }

  // A constant channel, which has no spread, is only shifted.
  void add_channel(double centre, double spread) {
    offset.push_back(centre);
    scale.push_back(spread > 1e-15 * std::abs(centre) ? spread : 1);
  }

  double scale_of(int channel) const { return scale.empty() ? 1 : scale[channel]; }

  ChannelScaling of_channel(int channel) const;

  // Neither clips.
  double apply(int channel, double value) const {
    return scale.empty() ? value : (value - offset[channel]) * (1 / scale[channel]);
  }
  double undo(int channel, double value) const {
    return scale.empty() ? value : value * scale[channel] + offset[channel];
  }

  // Whether float32 is too coarse for the values in a file's units: their offset dwarfs their spread, or they
  // are near the ends of its range.
  bool needs_float64(int channel) const;
  bool needs_float64() const;

  // What to take from a value in the file's units so that float32 keeps its detail. Usually 0.
  double baseline(int channel) const;

  std::vector<double> offset;
  std::vector<double> scale;
  std::vector<std::array<double, 2>> bounds;  // lower and upper, once scaled; empty for none
  std::vector<Replacement> replacements;
};

// Starts from the unrounded values if the channels have them. An input stays zero outside the mask.
void rescale(const Block& block, Channels& channels, const Scaling& scaling);

}  // namespace ag
