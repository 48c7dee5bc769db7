#include "data/normalize.h"

#include <cfloat>

#include "data/percentiles.h"

namespace ag {
namespace {

// A constant channel is only shifted.
void add_channel(Scaling& scaling, double offset, double spread) {
  scaling.offset.push_back(offset);
  scaling.scale.push_back(spread > 1e-15 * std::abs(offset) ? spread : 1);
}

bool rounding_matters(uint64_t rounding_digest, const Scaling& scaling, std::span<const Moments> channels) {
  // A constant channel has no spread beside which rounding would be small.
  const auto is_delicate = [](const Moments& channel) {
    return channel.low == channel.high || std::max(-channel.low, channel.high) > FLT_MAX;
  };
  return rounding_digest != 0 && (scaling.needs_float64() || std::ranges::any_of(channels, is_delicate));
}

Scaling percentile_scaling(const Volume& volume, Precision precision) {
  const std::vector<Moments>& channels = volume.survey.input;
  if (channels.front().count == 0) return {};
  const std::vector<std::array<double, 2>> percentiles = input_percentiles(volume, {1, 99}, precision);
  Scaling scaling;
  for (size_t c = 0; c < channels.size(); ++c) {
    const auto [low, high] = percentiles[c];
    // In a sparse channel the two percentiles are equal, and the signal is in the rest.
    add_channel(scaling, low, high > low ? high - low : channels[c].high - channels[c].low);
  }
  return scaling;
}

Scaling percentile_scaling(const Volume& volume) {
  const Survey& survey = volume.survey;
  const Scaling rounded = percentile_scaling(volume, Precision::float32);
  const bool is_too_coarse =
      rounding_matters(survey.input_rounding, rounded, survey.input) ||
      rounding_matters(survey.input_rounding, standardising({&volume, 1}, &Survey::input), survey.input);
  return is_too_coarse ? percentile_scaling(volume, Precision::full) : rounded;
}

Scaling peak_scaling(const Survey& survey) {
  Scaling scaling;
  for (size_t c = 0; c < survey.input.size(); ++c) add_channel(scaling, 0, std::sqrt(survey.peak));
  return scaling;
}

}  // namespace

Scaling standardising(std::span<const Volume> volumes, std::vector<Moments> Survey::*channels) {
  std::vector<Moments> total;
  for (const Volume& volume : volumes) add_each(total, volume.survey.*channels);
  Scaling scaling;
  for (const Moments& channel : total) add_channel(scaling, channel.mean, channel.deviation());
  return scaling;
}

Precision Normalization::precision_for(const Survey& survey, const Scaling& scaling) const {
  const bool matters = rounding_matters(survey.input_rounding, scaling, survey.input) ||
                       rounding_matters(survey.target_rounding, target, survey.target);
  return matters ? Precision::full : Precision::float32;
}

Scaling Normalization::scaling_of(const Volume& volume) const {
  switch (mode) {
    case Normalize::volume: return standardising({&volume, 1}, &Survey::input);
    case Normalize::percentile: return percentile_scaling(volume);
    case Normalize::peak: return peak_scaling(volume.survey);
    default: return input;
  }
}

}  // namespace ag
