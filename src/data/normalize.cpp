#include "data/normalize.h"

#include "data/percentiles.h"

namespace ag {
namespace {

// A constant channel is only shifted.
void add_channel(Scaling& scaling, double offset, double spread) {
  scaling.offset.push_back(offset);
  scaling.scale.push_back(spread > 1e-12 * std::abs(offset) ? spread : 1);
}

Scaling percentile_scaling(const Volume& volume) {
  const std::vector<Moments>& channels = volume.survey.input;
  if (channels.front().count == 0) return {};
  const std::vector<std::array<double, 2>> percentiles = input_percentiles(volume, {1, 99});
  Scaling scaling;
  for (size_t c = 0; c < channels.size(); ++c) {
    const auto [low, high] = percentiles[c];
    // In a sparse channel the two percentiles are equal, and the signal is in the rest.
    add_channel(scaling, low, high > low ? high - low : double{channels[c].high} - channels[c].low);
  }
  return scaling;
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

void rescale(const Block& block, Channels& channels, const Scaling& scaling) {
  if (scaling.scale.empty() || channels.count == 0) return;
  // A run of voxels has its own offset and factor for every element, so that one plain loop serves any pitch.
  const int run = round_up(256, channels.pitch);
  std::vector<double> offsets(run);
  std::vector<double> factors(run);
  for (int i = 0; i < run; ++i) {
    if (const int c = i % channels.pitch; c < channels.count) {
      offsets[i] = scaling.offset[c];
      factors[i] = 1 / scaling.scale[c];
    }
  }
  for (size_t first = 0; first < channels.values.size(); first += run) {
    float* values = &channels.values[first];
    const size_t count = std::min<size_t>(run, channels.values.size() - first);
    for (size_t i = 0; i < count; ++i) values[i] = static_cast<float>((values[i] - offsets[i]) * factors[i]);
  }
  for (int64_t v = 0; &channels == &block.input && v < std::ssize(block.mask); ++v) {
    if (block.mask[v] == 0) std::fill_n(channels.at(v), channels.count, 0.0F);
  }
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
