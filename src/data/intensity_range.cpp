#include "data/intensity_range.h"

#include <fmt/ranges.h>

namespace ag {
namespace {

std::vector<Moments> scaled_moments(const Survey& survey, const Scaling& scaling) {
  std::vector<Moments> channels = survey.input;
  for (int c = 0; c < std::ssize(scaling.scale); ++c) {
    Moments& moments = channels[c];
    moments = {moments.count, (moments.mean - scaling.offset[c]) / scaling.scale[c],
               moments.squares / scaling.scale[c] / scaling.scale[c], scaling.apply(c, moments.low),
               scaling.apply(c, moments.high)};
  }
  return channels;
}

}  // namespace

Volume::Values IntensityRange::include(const Volume& volume) {
  if (volume.survey.input.front().count == 0) return {};
  const bool first = bounds.empty();
  bounds.resize(volume.survey.input.size() * kBounds);
  Volume::Values values{INFINITY, -INFINITY, INFINITY};
  extremes.resize(volume.survey.input.size() * 2);
  const std::vector<Moments> channels = scaled_moments(volume.survey, volume.scaling);
  for (size_t c = 0; c < channels.size(); ++c) {
    const Moments& moments = channels[c];
    const auto widen = [&](double* ends, double low, double high) {
      ends[0] = first ? low : std::min(ends[0], low);
      ends[1] = first ? high : std::max(ends[1], high);
    };
    widen(&bounds[c * kBounds + least_mean], moments.mean, moments.mean);
    widen(&bounds[c * kBounds + least_deviation], moments.deviation(), moments.deviation());
    widen(&extremes[c * 2], moments.low, moments.high);

    const auto [floor, ceiling] =
        volume.scaling.bounds.empty() ? std::array{moments.low, moments.high} : volume.scaling.bounds[c];
    values.low = std::min(values.low, static_cast<float>(std::clamp(moments.low, floor, ceiling)));
    values.high = std::max(values.high, static_cast<float>(std::clamp(moments.high, floor, ceiling)));
    // What is left after clipping has a mean of about 0 and a deviation of about 1, whatever it was before.
    const bool is_clipped = moments.low < floor || moments.high > ceiling;
    const double deviation = is_clipped ? std::min(moments.deviation(), 1.0) : moments.deviation();
    if (is_clipped) {
      double* known = &bounds[c * kBounds];
      known[least_mean] = std::min(known[least_mean], 0.0);
      known[most_mean] = std::max(known[most_mean], 0.0);
      known[least_deviation] = std::min(known[least_deviation], deviation);
    }
    // Noise and offsets are sized by the quietest channel, so that they drown none.
    if (deviation > 0) values.deviation = std::min(values.deviation, static_cast<float>(deviation));
  }
  if (std::isinf(values.deviation)) values.deviation = 0;
  return values;
}

std::string IntensityRange::objection(const Survey& survey, const Scaling& scaling) const {
  constexpr double kFar = 3;
  const std::vector<Moments> channels = scaled_moments(survey, scaling);
  for (size_t c = 0; c < channels.size(); ++c) {
    if (!extremes.empty()) {
      const double low = extremes[c * 2];
      const double high = extremes[c * 2 + 1];
      if (channels[c].low < low - kFar * (high - low) || channels[c].high > high + kFar * (high - low)) {
        return fmt::format(
            "once normalised, channel {} has values from {:.3g} to {:.3g}, where training had {:.3g} to "
            "{:.3g}",
            c, channels[c].low, channels[c].high, low, high);
      }
    }
    const double* known = &bounds[c * kBounds];
    const double mean = channels[c].mean;
    const double deviation = channels[c].deviation();
    const double margin = kFar * known[most_deviation];
    if (channels[c].count == 0 || (mean >= known[least_mean] - margin && mean <= known[most_mean] + margin &&
                                   deviation <= margin && deviation >= known[least_deviation] / kFar)) {
      continue;
    }
    return fmt::format(
        "once normalised, channel {} has mean {:.3g} and deviation {:.3g}, where training had {:.3g} to "
        "{:.3g} and {:.3g} to {:.3g}",
        c, mean, deviation, known[least_mean], known[most_mean], known[least_deviation],
        known[most_deviation]);
  }
  return {};
}

std::string spacing_objection(const Spacing& found, const Spacing& trained, bool same_units) {
  constexpr double kFar = 1.3;
  const double unit = same_units ? 1 : found[2] / trained[2];
  for (int axis = 0; axis < 3; ++axis) {
    if (const double ratio = found[axis] / trained[axis] / unit; ratio > kFar || ratio < 1 / kFar) {
      return fmt::format("its spacing is {:.4g}, where training had {:.4g}", fmt::join(found, " x "),
                         fmt::join(trained, " x "));
    }
  }
  return {};
}

}  // namespace ag
