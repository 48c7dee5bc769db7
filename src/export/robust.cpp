// Functions follow those of the same names in src/data, which give the reasons. Both sides of a choice are
// computed, so the one that is not taken may divide by zero.
#include "export/robust.h"

#include "data/scaling_thresholds.h"

namespace ag::exported {
namespace {

struct Alignment {
  Value operator()(const Value& value) const { return (value - from) / gain + to; }

  Value from = 0.0;
  Value to = 0.0;
  Value gain = 1.0;
};

Alignment either(const Value& condition, const Alignment& a, const Alignment& b) {
  return {where(condition, a.from, b.from), where(condition, a.to, b.to), where(condition, a.gain, b.gain)};
}

// For each row of a matrix of booleans.
Value count_in_rows(const Value& conditions) {
  return reduce("ReduceSum", cast(conditions, Type::float64), 1);
}

Value mismatch(const Value& volume, const Value& reference) {
  const auto every_bin = [&](size_t first) {
    return slice(reference, first, kQuantiles - 1, 0, kQuantilesPerBin);
  };
  const Value edges =
      unsqueeze((every_bin(kQuantilesPerBin - 1) + every_bin(kQuantilesPerBin)) / 2 + kBinRounding, 1);
  const Value surplus = count_in_rows(volume <= edges) - count_in_rows(reference <= edges);
  return sum(each("Abs", join({surplus, 0}) - join({0, surplus}))) / (2 * kQuantiles);
}

Value widest_gap(const Value& values, const Value& reference) {
  const Value below = count_in_rows(reference < unsqueeze(values, 1));
  const Value count = length(values);
  return highest(each("Abs", below / kQuantiles - (indices_below(count) + 0.5) / count));
}

// What the model knows of one channel, and how it compares a volume with that.
class Comparison {
 public:
  Comparison(const RobustScaling& model, Value number, const Distribution& volume)
      : model_(model),
        number_(std::move(number)),
        volume_(volume),
        bulk_(volume.bulk),
        centre_(typical(&Reference::centre)),
        spread_(typical(&Reference::spread)),
        noise_(typical(&Reference::noise)),
        contrast_(typical(&Reference::contrast)),
        can_align_(bulk_.deviation > 0 && spread_ > 0),
        matching_{where(contrast_ > 0, bulk_.mean, bulk_.range.low), centre_,
                  where(contrast_ > 0, bulk_.deviation, bulk_.range.width()) / spread_},
        matched_(quantiles_after(matching_)),
        aligned_mismatch_(mismatch(matched_, quantiles(&Reference::aligned))) {}

  // get(c) of this channel.
  Value of_channel(const std::function<double(size_t)>& get) const {
    std::vector<double> table(model_.references.size());
    for (size_t c = 0; c < table.size(); ++c) table[c] = get(c);
    return number_.builder->doubles(table, {std::ssize(table)})[number_];
  }

  Value typical(double Reference::*member) const {
    return of_channel([&](size_t c) { return model_.references[c].*member; });
  }

  Alignment alignment_for(const Range& known) const {
    const auto is = [&](Sharing sharing) {
      return of_channel([&](size_t c) { return model_.references[c].sharing == sharing ? 1 : 0; }) > 0;
    };
    const Value aligns = is(Sharing::never) || (is(Sharing::where_alike) && is_on_another_scale(known));
    return either(can_align_ && aligns, alignment(), {});
  }

  Value is_unfamiliar(const Value& padding) const {
    return (padding < bulk_.range.low && typical(&Reference::padded_below) < kHardlyPadded) ||
           (padding > bulk_.range.high && typical(&Reference::padded_above) < kHardlyPadded);
  }

 private:
  Value quantiles(Quantiles Reference::*member) const {
    std::vector<float> table;
    for (const Reference& reference : model_.references)
      table.insert(table.end(), (reference.*member).begin(), (reference.*member).end());
    return number_.builder->floats(table, {std::ssize(model_.references), kQuantiles})[number_];
  }

  Value values_at_quantiles() const { return bulk_.mean + volume_.quantiles * bulk_.deviation; }

  Value quantiles_after(const Alignment& alignment) const {
    return cast((alignment(values_at_quantiles()) - centre_) / spread_, Type::float32);
  }

  Value is_on_another_scale(const Range& known) const {
    const Value stored = quantiles(&Reference::stored);
    const Value own = quantiles_after({});
    const Value wider = bulk_.range.width() / typical(&Reference::width);
    const Value noisier = volume_.noise / noise_;
    const Value sharper = where(contrast_ > 0, volume_.contrast() / contrast_, 1);
    const Value has_far_gain =
        min(wider, noisier) > kFarGain || (max(wider, noisier) < 1 / kFarGain && sharper > 1 / kLikeContrast);

    const Value is_known =
        Range{(known.low - centre_) / spread_, (known.high - centre_) / spread_}.holds(own);
    const Value none_is_known = !any(is_known);
    const Value has_no_like_part = volume_.is_discrete || none_is_known ||
                                   widest_gap(keep(own, is_known || none_is_known), stored) >=
                                       widest_gap(matched_, quantiles(&Reference::aligned));
    const Value matches_only_aligned = contrast_ > 0 && sharper < kLikeContrast &&
                                       sharper > 1 / kLikeContrast && aligned_mismatch_ < kLikeHistogram &&
                                       mismatch(own, stored) - aligned_mismatch_ > kLikeHistogram;
    const Value median_is_known = known.widened(1 / kNearKnown).holds(values_at_quantiles()[kQuantiles / 2]);
    return has_far_gain || where(median_is_known, matches_only_aligned, has_no_like_part);
  }

  Alignment alignment() const {
    const Value own_contrast = volume_.contrast();
    const Value is_noise = own_contrast < min(kLikeContrast, contrast_ / kLikeContrast);
    const Value is_uneven_background =
        !volume_.is_discrete && own_contrast < contrast_ && volume_.noise < kLikeContrast * noise_ &&
        noise_ < kLikeContrast * volume_.noise &&
        max(-volume_.quantiles[0], volume_.quantiles[kQuantiles - 1]) < kStandsOut &&
        aligned_mismatch_ > kLikeHistogram;
    const Value gain = volume_.noise * contrast_ / spread_;
    const Alignment as_background =
        either(volume_.is_discrete, {.gain = gain}, {bulk_.mean, typical(&Reference::background), gain});
    return either(is_noise || is_uneven_background, as_background, matching_);
  }

  const RobustScaling& model_;
  Value number_;
  const Distribution& volume_;
  const Moments& bulk_;
  Value centre_;
  Value spread_;
  Value noise_;
  Value contrast_;
  Value can_align_;
  Alignment matching_;
  Value matched_;  // the volume's quantiles after that
  Value aligned_mismatch_;
};

Value room_for_tail(const Value& centre, const Value& fence, const Value& extreme) {
  const Value multiple = where(equal(fence, centre), 0, (extreme - centre) / (fence - centre));
  return where(multiple > 1, centre + min(multiple, kMostTailRoom) * (extreme - centre), fence);
}

}  // namespace

Value robustly_scaled(const RobustScaling& model, const Value& number, const Channel& channel,
                      const Distribution& volume) {
  const Comparison comparison(model, number, volume);
  const Scaling& common = model.common;
  const Value common_offset = comparison.of_channel([&](size_t c) { return common.offset[c]; });
  const Value common_scale = comparison.of_channel([&](size_t c) { return common.scale[c]; });
  Range bounds{comparison.of_channel([&](size_t c) { return common.bounds[c][0]; }),
               comparison.of_channel([&](size_t c) { return common.bounds[c][1]; })};
  const Range known{bounds.low * common_scale + common_offset, bounds.high * common_scale + common_offset};
  const Alignment alignment = comparison.alignment_for(known);
  const Value offset = alignment.from + (common_offset - alignment.to) * alignment.gain;
  const Value factor = 1 / (common_scale * alignment.gain);
  const auto scaled = [&](const Value& values) { return (values - offset) * factor; };

  if (model.task == Task::regress) {
    // Where all values are within the bounds already, widening those changes nothing.
    const Range real = coherent_range(channel, volume, connected_range(channel, volume));
    bounds = {min(bounds.low, scaled(room_for_tail(volume.bulk.mean, volume.fences.low, real.low))),
              max(bounds.high, scaled(room_for_tail(volume.bulk.mean, volume.fences.high, real.high)))};
  }

  Value is_no_object = !bounds.widened(1).holds(scaled(volume.padding));
  if (model.task == Task::classify) is_no_object = is_no_object || is_border(channel, volume);
  const Value replaced = keep(volume.padding, comparison.is_unfamiliar(volume.padding) && is_no_object);
  const Value background = (comparison.typical(&Reference::background) - common_offset) / common_scale;
  const Value values = where(is_among(channel.values, replaced), background, scaled(channel.values));
  return min(max(values, bounds.low), bounds.high);
}

}  // namespace ag::exported
