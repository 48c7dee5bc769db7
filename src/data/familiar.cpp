#include "data/familiar.h"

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

Volume::Values Familiar::include(const Volume& volume) {
  if (volume.survey.input.front().count == 0) return {};
  const bool first = bounds.empty();
  bounds.resize(volume.survey.input.size() * kBounds);
  Volume::Values values{INFINITY, -INFINITY, INFINITY};
  double* channel = bounds.data();
  for (const Moments& moments : scaled_moments(volume.survey, volume.scaling)) {
    for (const auto& [least, value] :
         {std::pair(least_mean, moments.mean), {least_deviation, moments.deviation()}}) {
      channel[least] = first ? value : std::min(channel[least], value);
      channel[least + 1] = first ? value : std::max(channel[least + 1], value);
    }
    values.low = std::min(values.low, static_cast<float>(moments.low));
    values.high = std::max(values.high, static_cast<float>(moments.high));
    // Noise and offsets are sized by the quietest channel, so that they drown none.
    if (moments.deviation() > 0) {
      values.deviation = std::min(values.deviation, static_cast<float>(moments.deviation()));
    }
    channel += kBounds;
  }
  if (std::isinf(values.deviation)) values.deviation = 0;
  return values;
}

std::string Familiar::objection(const Survey& survey, const Scaling& scaling) const {
  constexpr double kFar = 3;
  const std::vector<Moments> channels = scaled_moments(survey, scaling);
  for (size_t c = 0; c < channels.size(); ++c) {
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
