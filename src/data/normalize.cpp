#include "data/normalize.h"

#include <fmt/format.h>

#include <cfloat>

#include "data/percentiles.h"
#include "data/scaling_thresholds.h"
#include "storage/digest.h"

namespace ag {
namespace {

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
  const std::vector<std::array<double, 2>> percentiles =
      input_percentiles(volume, kScalingPercentiles, precision);
  Scaling scaling;
  for (size_t c = 0; c < channels.size(); ++c) {
    const auto [low, high] = percentiles[c];
    // In a sparse channel the two percentiles are equal, and the signal is in the rest.
    scaling.add_channel(low, high > low ? high - low : channels[c].high - channels[c].low);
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
  for (size_t c = 0; c < survey.input.size(); ++c) scaling.add_channel(0, std::sqrt(survey.peak));
  return scaling;
}

}  // namespace

Scaling standardising(std::span<const Volume> volumes, std::vector<Moments> Survey::*channels) {
  std::vector<Moments> total;
  for (const Volume& volume : volumes) add_each(total, volume.survey.*channels);
  Scaling scaling;
  for (const Moments& channel : total) scaling.add_channel(channel.mean, channel.deviation());
  return scaling;
}

Precision Normalization::precision_for(const Survey& survey, const Scaling& scaling) const {
  const bool matters = rounding_matters(survey.input_rounding, scaling, survey.input) ||
                       rounding_matters(survey.target_rounding, target, survey.target);
  return matters ? Precision::full : Precision::float32;
}

void Normalization::prepare(SurveyPlan& plan) const {
  plan.with_peak |= mode == Normalize::peak;
  plan.with_distributions |= robust.needs_distributions();
}

std::string Normalization::objection(const Survey& survey) const {
  for (int c = 0; c < std::ssize(robust.references); ++c) {
    if (!robust.is_on_another_scale(survey, c)) continue;
    const Moments& bulk = survey.input_distributions[c].bulk;
    return fmt::format(
        "channel {} has mean {:.4g} and deviation {:.3g}, where training had {:.4g} and {:.3g}; it "
        "seems to be on another scale, and is brought to theirs",
        c, bulk.mean, bulk.deviation(), robust.common.offset[c], robust.common.scale[c]);
  }
  return {};
}

uint64_t Normalization::add_to_digest(uint64_t digest) const {
  const auto add = [&](const auto& values) {
    digest = storage::add_to_digest(digest, std::as_bytes(std::span(values)));
  };
  for (const Scaling* scaling : {mode == Normalize::robust ? &robust.common : &input, &target}) {
    add(scaling->offset);
    add(scaling->scale);
  }
  if (mode != Normalize::robust) return digest;
  add(robust.common.bounds);
  add(robust.references);
  return digest;
}

Scaling Normalization::scaling_of(const Volume& volume) const {
  switch (mode) {
    case Normalize::volume: return standardising({&volume, 1}, &Survey::input);
    case Normalize::percentile: return percentile_scaling(volume);
    case Normalize::peak: return peak_scaling(volume.survey);
    case Normalize::robust: return robust.scaling_of(volume);
    default: return input;
  }
}

}  // namespace ag
