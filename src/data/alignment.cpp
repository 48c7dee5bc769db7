#include "data/alignment.h"

#include <map>

#include "base/statistics.h"
#include "data/scaling_thresholds.h"

namespace ag {
namespace {

using Volumes = std::span<const Distribution* const>;

bool varies(const Distribution& volume) { return volume.bulk.deviation() > 0; }

double median_value(const Distribution& volume) {
  return volume.bulk.mean + volume.quantiles[kQuantiles / 2] * volume.bulk.deviation();
}

double background_of(const Distribution& volume) {
  if (volume.classes.empty()) return median_value(volume);
  return std::ranges::max(volume.classes, {}, [](const ClassValues& values) { return values.fenced.count; })
      .median;
}

// Those that are not constant, thinned to a number that is enough to judge by.
std::vector<const Distribution*> varying_among(Volumes volumes) {
  constexpr size_t kEnough = 4096;
  std::vector<const Distribution*> varying;
  for (size_t i = 0; i < volumes.size(); i += volumes.size() / kEnough + 1) {
    if (varies(*volumes[i])) varying.push_back(volumes[i]);
  }
  return varying;
}

// The share of values that would have to move between 16 bins, which split the reference evenly, for the
// histograms to agree. That is their total variation distance.
double mismatch(const Quantiles& volume, const Quantiles& reference) {
  int64_t moved = 0;
  int64_t surplus = 0;  // in the bins so far
  for (size_t end = kQuantilesPerBin; end < kQuantiles; end += kQuantilesPerBin) {
    const float edge = (reference.at(end - 1) + reference.at(end)) / 2 + kBinRounding;
    const auto below = [&](const Quantiles& values) {
      return std::ranges::upper_bound(values, edge) - values.begin();
    };
    const int64_t now = below(volume) - below(reference);
    moved += std::abs(now - surplus);
    surplus = now;
  }
  return static_cast<double>(moved + std::abs(surplus)) / (2 * kQuantiles);
}

// The widest gap between the two cumulative histograms, which a few sorted values are enough to tell. That is
// their Kolmogorov-Smirnov distance.
double widest_gap(std::span<const float> values, const Quantiles& reference) {
  double gap = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto below =
        static_cast<double>(std::ranges::lower_bound(reference, values[i]) - reference.begin());
    const double own = (static_cast<double>(i) + 0.5) / static_cast<double>(values.size());
    gap = std::max(gap, std::abs(below / kQuantiles - own));
  }
  return gap;
}

// The share of the values' variance that lies between the classes.
template <class Align>
double class_separation(Volumes volumes, const Align& alignment_of) {
  std::map<int64_t, Moments> classes;
  for (const Distribution* volume : volumes) {
    for (const ClassValues& values : volume->classes)
      classes[values.label] += alignment_of(*volume)(values.fenced);
  }
  Moments all;
  double within = 0;
  for (const auto& [label, moments] : classes) {
    all += moments;
    within += moments.squares;
  }
  return all.squares > 0 ? 1 - within / all.squares : 0;
}

}  // namespace

Reference::Reference(Volumes volumes) {
  const std::vector<const Distribution*> varying = varying_among(volumes);
  if (varying.empty()) return;
  const auto median = [&](const auto& value_of) {
    std::vector<double> values;
    values.reserve(varying.size());
    for (const Distribution* volume : varying) values.push_back(value_of(*volume));
    return median_of(std::move(values));
  };
  noise = median([](const Distribution& volume) { return volume.noise; });
  contrast = median([](const Distribution& volume) { return volume.contrast(); });
  width = median([](const Distribution& volume) { return range_of(volume.bulk).width(); });
  centre = median([&](const Distribution& volume) { return centre_and_spread(volume).first; });
  spread = median([&](const Distribution& volume) { return centre_and_spread(volume).second; });
  const auto pooled = [&](bool aligns) {
    std::vector<double> values;
    for (const Distribution* volume : varying) {
      const Quantiles own = quantiles_after(aligns ? matching(*volume) : Alignment(), *volume);
      values.insert(values.end(), own.begin(), own.end());
    }
    std::ranges::sort(values);
    return quantiles_of(values);
  };
  stored = pooled(false);
  aligned = pooled(true);
  background = median([&](const Distribution& volume) { return matching(volume)(background_of(volume)); });
  for (const Distribution* volume : varying) {
    const auto share_if = [&](const auto& lies_there) {
      return std::ranges::any_of(volume->padding, lies_there, &Padding::value)
                 ? 1 / static_cast<double>(varying.size())
                 : 0;
    };
    padded_below += share_if([&](double value) { return value < volume->bulk.low; });
    padded_above += share_if([&](double value) { return value > volume->bulk.high; });
  }
}

// How much of a mask is set says nothing of its scale.
std::pair<double, double> Reference::centre_and_spread(const Distribution& volume) const {
  if (contrast == 0) return {volume.bulk.low, range_of(volume.bulk).width()};
  return {volume.bulk.mean, volume.bulk.deviation()};
}

Alignment Reference::matching(const Distribution& volume) const {
  const auto [own_centre, own_spread] = centre_and_spread(volume);
  return {own_centre, centre, own_spread / spread};
}

Quantiles Reference::quantiles_after(const Alignment& alignment, const Distribution& volume) const {
  constexpr double kFarthest = 1e30;
  Quantiles quantiles{};
  std::ranges::transform(volume.quantiles, quantiles.begin(), [&](float deviations) {
    const double value = alignment(volume.bulk.mean + deviations * volume.bulk.deviation());
    return static_cast<float>(std::clamp((value - centre) / spread, -kFarthest, kFarthest));
  });
  return quantiles;
}

double Reference::stored_mismatch(const Distribution& volume) const {
  return mismatch(quantiles_after({}, volume), stored);
}

double Reference::aligned_mismatch(const Distribution& volume) const {
  return mismatch(quantiles_after(matching(volume), volume), aligned);
}

bool Reference::needs_alignment(Volumes volumes) const {
  constexpr double kClearGain = 0.1;
  const std::vector<const Distribution*> varying = varying_among(volumes);
  double gain = 0;
  for (const Distribution* volume : varying) gain += stored_mismatch(*volume) - aligned_mismatch(*volume);
  return gain > kClearGain * static_cast<double>(varying.size());
}

bool Reference::alignment_hides_classes(Volumes volumes) const {
  // Less than this may come by chance, from a bright volume that has more of some class.
  constexpr double kTelling = 0.25;
  constexpr double kClearLoss = 0.05;
  const double as_stored =
      class_separation(volumes, [](const Distribution& /*volume*/) { return Alignment(); });
  return as_stored > kTelling &&
         as_stored - kClearLoss >
             class_separation(volumes, [&](const Distribution& volume) { return alignment_of(volume); });
}

// A volume that only lacks objects, or shows another part of the body, differs in its histogram too. But it
// keeps the level of its noise, and aligning it does not give it the usual histogram.
bool Reference::is_on_another_scale(const Distribution& volume, const Range& known) const {
  if (!varies(volume) || spread == 0) return false;
  // The median of a mask or of a few counts is at the very end of the range.
  const Range near_known{known.low - known.width() / kNearKnown, known.high + known.width() / kNearKnown};
  const double wider = range_of(volume.bulk).width() / width;
  const double noisier = volume.noise / noise;
  const double sharper = contrast > 0 ? volume.contrast() / contrast : 1;
  if (std::min(wider, noisier) > kFarGain ||
      (std::max(wider, noisier) < 1 / kFarGain && sharper > 1 / kLikeContrast)) {
    return true;
  }
  if (!near_known.holds(median_value(volume))) {
    // Most of it may be something new, such as air, beside a part that is like the training volumes as it is.
    const Quantiles own = quantiles_after({}, volume);
    const std::span<const float> part(std::ranges::lower_bound(own, (known.low - centre) / spread),
                                      std::ranges::upper_bound(own, (known.high - centre) / spread));
    return volume.is_discrete || part.empty() ||
           widest_gap(part, stored) >= widest_gap(quantiles_after(matching(volume), volume), aligned);
  }
  const double left = aligned_mismatch(volume);
  return contrast > 0 && sharper < kLikeContrast && sharper > 1 / kLikeContrast && left < kLikeHistogram &&
         stored_mismatch(volume) - left > kLikeHistogram;
}

Alignment Reference::alignment_of(const Distribution& volume) const {
  if (!varies(volume) || spread == 0) return {};
  // Stretched to the usual spread, an empty volume would seem to hold objects. It becomes the usual
  // background and noise.
  const bool is_noise = volume.contrast() < std::min(kLikeContrast, contrast / kLikeContrast);
  // Uneven light gives it some contrast. But its noise shows that the gain is as in training, and nothing in
  // it stands out.
  const bool is_uneven_background =
      !volume.is_discrete && volume.contrast() < contrast && volume.noise < kLikeContrast * noise &&
      noise < kLikeContrast * volume.noise &&
      std::max(-volume.quantiles.front(), volume.quantiles.back()) < kStandsOut &&
      aligned_mismatch(volume) > kLikeHistogram;
  if (!is_noise && !is_uneven_background) return matching(volume);
  const double gain = volume.noise * contrast / spread;
  return volume.is_discrete ? Alignment{.gain = gain} : Alignment{volume.bulk.mean, background, gain};
}

bool Reference::is_unfamiliar(const Padding& padding, const Distribution& volume) const {
  return (padding.value < volume.bulk.low && padded_below < kHardlyPadded) ||
         (padding.value > volume.bulk.high && padded_above < kHardlyPadded);
}

}  // namespace ag
