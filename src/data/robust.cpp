#include "data/robust.h"

#include <fmt/ranges.h>

#include <map>
#include <numbers>
#include <utility>

#include "base/statistics.h"
#include "base/text.h"
#include "data/outliers.h"

namespace ag {
namespace {

// A volume whose bulk is this many times as wide as the usual one, or as far from it, does not set the
// bounds.
constexpr double kOddWidths = 8;

Alignment alignment_for(const Reference& reference, const Distribution& volume, const Range& known) {
  const bool aligns = reference.sharing == Sharing::never || (reference.sharing == Sharing::where_alike &&
                                                              reference.is_on_another_scale(volume, known));
  return aligns ? reference.alignment_of(volume) : Alignment();
}

Range bounds_in_units(const Scaling& scaling, int channel) {
  return {scaling.undo(channel, scaling.bounds[channel][0]),
          scaling.undo(channel, scaling.bounds[channel][1])};
}

// Extreme inputs are real if the target has them too, as in a forecast or any linear map.
bool target_has_such_extremes(const Survey& survey, int channel) {
  return has_such_extremes(survey.target, survey.target_distributions, survey.input[channel],
                           survey.input_distributions[channel]);
}

// In a few volumes, the input and the target may both have hot voxels by chance.
bool targets_mostly_have_such_extremes(std::span<const Survey* const> surveys, int channel) {
  int64_t lead = 0;
  for (const Survey* survey : surveys) {
    if (has_outliers(survey->input[channel], survey->input_distributions[channel]))
      lead += target_has_such_extremes(*survey, channel) ? 1 : -1;
  }
  return lead > 0;
}

// They are real too if the target peaks where they are, as it does at a point source.
bool target_peaks_at_outliers(std::span<const Survey* const> surveys, int channel) {
  int64_t lead = 0;  // of the outliers at which it does, over those at which it does not
  for (const Survey* survey : surveys) {
    const Extremes& input = survey->input_extremes[channel];
    for (const Extremes::Voxel& outlier : {input.low, input.high}) {
      if (range_of(survey->input_distributions[channel].connected).holds(outlier.value)) continue;
      lead += peaks_at(survey->target_extremes, outlier) ? 1 : -1;
    }
  }
  return lead > 0;
}

// Whether one channel of the target is larger, smaller or shifted where the input is stronger. Its size also
// varies with what a volume shows, so a line is fitted to the logarithms of the two deviations.
bool target_follows_gain(std::span<const Survey* const> surveys, int channel, size_t output) {
  constexpr double kClearPower = 0.25;
  constexpr double kCloseFit = 0.9;
  constexpr double kSlight = 2;
  // A constant target counts as this share of the weakest other one.
  constexpr double kConstantShare = 1.0 / 30;
  std::vector<double> gains;
  std::vector<double> sizes;
  Range deviations;
  Range means;
  for (const Survey* survey : surveys) {
    const double gain = survey->input_distributions[channel].bulk.deviation();
    const Moments& target = survey->target[output];
    if (gain == 0 || target.count == 0) continue;
    gains.push_back(std::log(gain));
    sizes.push_back(target.deviation());
    if (sizes.back() > 0) deviations.include({sizes.back(), sizes.back()});
    means.include({target.mean, target.mean});
  }
  if (deviations.low > deviations.high) return means.width() > 0;
  if (means.width() > kSlight * deviations.high) return true;
  for (double& size : sizes) size = std::log(std::max(size, kConstantShare * deviations.low));
  const Moments x = moments_of(gains);
  const Moments y = moments_of(sizes);
  if (range_of(y).width() <= std::log(kSlight)) return false;
  double products = 0;
  for (size_t i = 0; i < gains.size(); ++i) products += (gains[i] - x.mean) * (sizes[i] - y.mean);
  return std::abs(products) > kClearPower * x.squares ||
         products * products > kCloseFit * x.squares * y.squares;
}

// Whether the size of an input varies vastly between the volumes while no target follows it, as from scans to
// probabilities, and not in a simulation.
bool target_ignores_gain(std::span<const Survey* const> surveys, int channel) {
  constexpr double kVastGain = 30;
  Range gains;
  for (const Survey* survey : surveys) {
    if (const double gain = survey->input_distributions[channel].bulk.deviation(); gain > 0)
      gains.include({gain, gain});
  }
  for (size_t c = 0; c < surveys.front()->target.size(); ++c) {
    if (target_follows_gain(surveys, channel, c)) return false;
  }
  return gains.high > kVastGain * gains.low;
}

// One input channel of the training volumes.
class ChannelFit {
 public:
  ChannelFit(std::span<const Survey* const> surveys, int channel, Task task)
      : surveys_(surveys), channel_(channel), task_(task) {
    for (const Survey* survey : surveys) volumes_.push_back(&survey->input_distributions[channel]);
  }

  Reference reference() const {
    Reference reference(volumes_);
    const bool differ = reference.needs_alignment(volumes_);
    if (task_ == Task::regress) {
      reference.sharing =
          differ && target_ignores_gain(surveys_, channel_) ? Sharing::never : Sharing::always;
    } else if (!differ) {
      reference.sharing = Sharing::where_alike;
    } else {
      reference.sharing = reference.alignment_hides_classes(volumes_) ? Sharing::always : Sharing::never;
    }
    return reference;
  }

  // Whether the reference of another run serves these volumes, whose own reference is `own`.
  bool suits(const Reference& other, const Range& known, const Reference& own) const {
    if (other.sharing != Sharing::where_alike) return true;
    const auto strangers = std::ranges::count_if(
        volumes_, [&](const Distribution* volume) { return other.is_on_another_scale(*volume, known); });
    return own.sharing != Sharing::never && 2 * strangers <= std::ssize(volumes_);
  }

  void align(const Reference& reference, const Range& known) {
    usual_width_ = reference.sharing == Sharing::always || reference.width == 0 ? INFINITY : reference.width;
    alignments_.clear();
    for (const Distribution* volume : volumes_)
      alignments_.push_back(alignment_for(reference, *volume, known));
  }

  Range bounds() const { return task_ == Task::regress ? bounds_to_regress() : bounds_to_classify(); }

  // Exact for each volume that has nothing to leave out.
  Moments moments(const Range& bounds) const {
    Moments total;
    for (size_t i = 0; i < volumes_.size(); ++i) {
      const Moments all = alignments_[i](surveys_[i]->input[channel_]);
      const bool is_within = bounds.holds(all.low) && bounds.holds(all.high);
      if (task_ == Task::regress) {
        total += is_within ? all : alignments_[i](volumes_[i]->connected);
      } else if (is_within && volumes_[i]->padding.empty()) {
        total += all;
      } else if (!is_odd(i)) {
        total += alignments_[i](volumes_[i]->bulk);
      }
    }
    return total;
  }

 private:
  bool is_odd(size_t i) const {
    return alignments_[i](range_of(volumes_[i]->bulk)).width() > kOddWidths * usual_width_;
  }

  Range bounds_to_regress() const {
    const bool are_all_real = target_peaks_at_outliers(surveys_, channel_);
    const bool are_some_real = targets_mostly_have_such_extremes(surveys_, channel_);
    Range bounds;
    for (size_t i = 0; i < volumes_.size(); ++i) {
      const Moments& real =
          are_all_real || (are_some_real && target_has_such_extremes(*surveys_[i], channel_))
              ? surveys_[i]->input[channel_]
              : volumes_[i]->connected;
      bounds.include(alignments_[i](room_for_tails(*volumes_[i], range_of(real))));
    }
    return bounds;
  }

  // The fences, with room for each class's usual value however rare the class is, and no wider than the
  // values.
  Range bounds_to_classify() const {
    Range fences;
    Range values;
    std::map<int64_t, std::vector<double>> levels;
    for (size_t i = 0; i < volumes_.size(); ++i) {
      values.include(alignments_[i](range_of(surveys_[i]->input[channel_])));
      if (!is_odd(i)) fences.include(alignments_[i](volumes_[i]->fences));
      for (const ClassValues& members : volumes_[i]->classes)
        levels[members.label].push_back(alignments_[i](members.median));
    }
    if (fences.low > fences.high) return values;
    const double centre = (fences.low + fences.high) / 2;
    for (const auto& [label, medians] : levels) {
      const double beyond = centre + 1.5 * (median_of(medians) - centre);
      fences.include({beyond, beyond});
    }
    return {std::max(fences.low, values.low), std::min(fences.high, values.high)};
  }

  std::span<const Survey* const> surveys_;
  int channel_;
  Task task_;
  std::vector<const Distribution*> volumes_;
  std::vector<Alignment> alignments_;
  double usual_width_ = INFINITY;
};

void add_bounds(Scaling& scaling, const Range& bounds) {
  constexpr double kFarthest = 1e30;
  const int channel = static_cast<int>(scaling.bounds.size());
  scaling.bounds.push_back({std::max(scaling.apply(channel, bounds.low), -kFarthest),
                            std::min(scaling.apply(channel, bounds.high), kFarthest)});
}

}  // namespace

RobustScaling::RobustScaling(std::span<const Volume> train, const DataConfig& data,
                             const RobustScaling* start)
    : task(data.task) {
  // A class or a mask that is rare must not lie so many deviations out that it upsets training.
  constexpr double kMostDeviations = 32;
  std::vector<const Survey*> surveys;
  for (const Volume& volume : train) {
    if (volume.survey.input.front().count > 0) surveys.push_back(&volume.survey);
  }
  const auto first_uniform = static_cast<int>(surveys.front()->input.size() - data.uniform_channels());
  for (int c = 0; c < std::ssize(surveys.front()->input); ++c) {
    if (c >= first_uniform) {
      add_uniform_channel(surveys, start);
      // A clock has the scale of a whole turn. That of a short stretch would make any other time a vast
      // input.
      if (!start && c >= first_uniform + std::ssize(data.scalars)) {
        common.offset.back() = 0;
        common.scale.back() = 1 / std::numbers::sqrt2;
      }
      continue;
    }
    ChannelFit fit(surveys, c, task);
    Reference& reference = references.emplace_back(fit.reference());
    // Hounsfield units mean the same in every scan, however much its field of view changes its histogram.
    if (c < std::ssize(data.channel_names) && lower_case(data.channel_names[c]) == "ct") {
      reference.sharing = Sharing::always;
      reference.padded_below = 1;  // what a scanner pads with is clipped, and so looks like air
    }
    if (start && fit.suits(start->references[c], bounds_in_units(start->common, c), reference)) {
      Range bounds = bounds_in_units(start->common, c);
      const Reference own = std::exchange(reference, start->references[c]);
      reference.padded_below = std::max(reference.padded_below, own.padded_below);
      reference.padded_above = std::max(reference.padded_above, own.padded_above);
      fit.align(reference, bounds);
      bounds.include(fit.bounds());
      common.add_channel(start->common.offset[c], start->common.scale[c]);
      add_bounds(common, bounds);
      continue;
    }
    fit.align(reference, {reference.centre - kOddWidths * reference.width,
                          reference.centre + kOddWidths * reference.width});
    const Range bounds = fit.bounds();
    const Moments moments = fit.moments(bounds);
    common.add_channel(moments.mean, std::max(moments.deviation(),
                                              task == Task::classify ? bounds.width() / kMostDeviations : 0));
    add_bounds(common, bounds);
  }
}

// Such a channel has neither outliers nor padding, and means the same in every volume.
void RobustScaling::add_uniform_channel(std::span<const Survey* const> surveys, const RobustScaling* start) {
  const size_t channel = references.size();
  Reference& reference = references.emplace_back();
  reference.padded_below = reference.padded_above = 1;
  Moments moments;
  for (const Survey* survey : surveys) moments += survey->input[channel];
  if (start) {
    common.add_channel(start->common.offset[channel], start->common.scale[channel]);
  } else {
    common.add_channel(moments.mean,
                       moments.low < moments.high ? moments.deviation() : std::abs(moments.mean));
  }
  add_bounds(common, {-INFINITY, INFINITY});
}

bool RobustScaling::needs_distributions() const {
  return (task == Task::classify && !references.empty()) ||
         std::ranges::any_of(references,
                             [](const Reference& reference) { return reference.sharing != Sharing::always; });
}

Scaling RobustScaling::scaling_of(const Volume& volume) const {
  std::vector<Distribution> distributions = volume.survey.input_distributions;
  std::vector<Range> coherent;
  Scaling scaling;
  for (int c = 0; c < std::ssize(references); ++c) {
    const Range known = bounds_in_units(common, c);
    const Alignment alignment = references[c].sharing == Sharing::always
                                    ? Alignment()
                                    : alignment_for(references[c], distributions[c], known);
    scaling.offset.push_back(alignment.from + (common.offset[c] - alignment.to) * alignment.gain);
    scaling.scale.push_back(common.scale[c] * alignment.gain);
    std::array<double, 2>& bounds = scaling.bounds.emplace_back(common.bounds[c]);
    const Range values = alignment(range_of(volume.survey.input[c]));
    if (distributions.empty() && values.low >= known.low && values.high <= known.high) continue;
    if (distributions.empty())
      distributions = survey_of(volume, {.with_distributions = true}).input_distributions;
    if (task == Task::regress && distributions[c].bulk.count > 0) {
      // A field may be stronger than any in training. Only what is a lone outlier in the volume itself is
      // clipped.
      if (coherent.empty() && has_outliers(volume.survey.input[c], distributions[c]) &&
          (values.low < known.low || values.high > known.high)) {
        coherent = coherent_ranges(volume, &Block::input, distributions);
      }
      const Range own = room_for_tails(distributions[c],
                                       coherent.empty() ? range_of(distributions[c].connected) : coherent[c]);
      bounds = {std::min(bounds[0], scaling.apply(c, own.low)),
                std::max(bounds[1], scaling.apply(c, own.high))};
    }
    replace_padding(c, distributions[c], scaling);
  }
  return scaling;
}

// Clipped, it would be a slab of the darkest or brightest matter, which a model that has seen none takes for
// an object. A common value that is not far out may be a real one, such as that of saturation, unless it
// frames the volume.
void RobustScaling::replace_padding(int channel, const Distribution& volume, Scaling& scaling) const {
  const Reference& reference = references[channel];
  const auto [low, high] = scaling.bounds[channel];
  for (const Padding& padding : volume.padding) {
    const bool is_far = !Range{2 * low - high, 2 * high - low}.holds(scaling.apply(channel, padding.value));
    if (reference.is_unfamiliar(padding, volume) &&
        (is_far || (padding.is_border && task == Task::classify))) {
      scaling.replacements.push_back(
          {channel, padding.value, scaling.undo(channel, common.apply(channel, reference.background))});
    }
  }
}

bool RobustScaling::is_on_another_scale(const Survey& survey, int channel) const {
  const Reference& reference = references[channel];
  return reference.sharing == Sharing::where_alike &&
         reference.is_on_another_scale(survey.input_distributions[channel], bounds_in_units(common, channel));
}

std::string RobustScaling::describe() const {
  std::vector<size_t> separate;
  for (size_t c = 0; c < references.size(); ++c) {
    if (references[c].sharing == Sharing::never) separate.push_back(c);
  }
  if (separate.empty()) return "one scale for all volumes";
  if (separate.size() == references.size()) return "a scale for each volume, since theirs differ";
  return fmt::format("a scale for each volume in channel {}, and one for all volumes in the rest",
                     fmt::join(separate, ", "));
}

}  // namespace ag
