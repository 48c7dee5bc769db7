// Functions follow those of the same names in src/data, which give the reasons.
#include "export/distribution.h"

#include "data/distribution.h"
#include "data/scaling_thresholds.h"

namespace ag::exported {
namespace {

constexpr int kLast = -1;

Value without_first(const Value& list) { return slice(list, 1, INT32_MAX); }
Value without_last(const Value& list) { return slice(list, 0, kLast); }

// The distinct values of a sorted list that is not empty.
struct Runs {
  explicit Runs(const Value& sorted) {
    const Value starts = indices_of(join({true, without_first(sorted) > without_last(sorted)}));
    values = sorted[starts];
    counts = without_first(join({starts, length(sorted)})) - starts;
    steps = without_first(values) - without_last(values);
  }

  Value values;
  Value counts;
  Value steps;  // from each value to the next
};

Value spikes_of(const Runs& runs, const Value& total) {
  const Value is_common = runs.counts > max(kTailShare * total, kSpikeRatio);
  const Value are_apart = runs.steps > kSpikeRatio * median(runs.steps);
  const Value before = without_last(runs.counts);
  const Value after = without_first(runs.counts);
  return keep(runs.values, is_common && join({true, are_apart || after > kSpikeRatio * before}) &&
                               join({are_apart || before > kSpikeRatio * after, true}));
}

// A row for each first value, and a column for each last.
Range signal_among(const Runs& runs) {
  const Range inner{unsqueeze(runs.values, 1), runs.values};
  const Value gap = kDiscreteGap * inner.width();
  const Value qualifies = inner.width() > 0 && (!any(equal(runs.values, 0)) || inner.holds(0)) &&
                          unsqueeze(join({INFINITY, runs.steps}), 1) > gap &&
                          join({runs.steps, INFINITY}) > gap;
  const Value widths = join({where(qualifies, inner.width(), INFINITY)});
  const Value narrowest = indices_of(equal(widths, lowest(widths)))[0];
  const Value count = length(runs.values);
  return {runs.values[narrowest / count], runs.values[narrowest % count]};
}

Value tail_of(const Value& count) { return cast(kTailShare * count, Type::int64); }

Range without_strays_and_tails(const Value& sorted, const Value& most) {
  const Value size = length(sorted);
  const Value quarter = size / 4;
  const Value gap = kVastGap * (sorted[size - 1 - quarter] - sorted[quarter]);
  const Value counts = indices_below(min(most, quarter)) + 1;
  const auto strays = [&](const Value& after_gap) {
    const Value are_parted = gap > 0 && sorted[after_gap] - sorted[after_gap - 1] > gap;
    return join({0, keep(counts, are_parted)})[kLast];
  };
  const Value first = strays(counts);
  const Value end = size - strays(size - counts);
  const Value tail = tail_of(end - first);
  return {sorted[first + tail], sorted[end - 1 - tail]};
}

Value noise_of(const Value& values, const Value& next_values, const Value& padding) {
  const Value differences = each("Abs", values - next_values);
  const Value count = differences > 0 && !is_among(values, padding) && !is_among(next_values, padding);
  return median(keep(differences, count)) / kMedianDifference;
}

Value quantiles_of(const Value& sorted, const Range& fences, const Moments& bulk) {
  const Value shares = 2 * indices_below(sorted.builder->as(kQuantiles, Type::int64)) + 1;
  // The mean is for a volume that has no voxel.
  const Value values = join({sorted, bulk.mean})[shares * length(sorted) / (2 * kQuantiles)];
  const Value deviations = (min(max(values, fences.low), fences.high) - bulk.mean) / bulk.deviation;
  return cast(where(bulk.deviation > 0, deviations, 0), Type::float32);
}

Value is_undersampled(const Distribution& found, const Value& sampled, const Moments& all) {
  const Value is_sparse = equal(found.quantiles[1], found.quantiles[kQuantiles - 2]);
  const Value has_two_values =
      all.deviation * all.deviation >= kTwoValued * (all.mean - all.range.low) * (all.range.high - all.mean);
  return all.count > 0 && sampled < kEnoughSampled && (!found.is_discrete || is_sparse) && !has_two_values;
}

Range choose_range(const Value& condition, const std::function<Range()>& then,
                   const std::function<Range()>& otherwise) {
  const auto ends_of = [](const Range& range) { return Values{range.low, range.high}; };
  const Values ends = condition.builder->choose(
      condition, [&] { return ends_of(then()); }, [&] { return ends_of(otherwise()); });
  return {ends[0], ends[1]};
}

Range either(const Value& condition, const Range& a, const Range& b) {
  return {where(condition, a.low, b.low), where(condition, a.high, b.high)};
}

// For each of these voxels, a row with the values of the 26 around it, and NaN for those past the edge.
Value neighbours_of(const Channel& channel, const Value& voxels) {
  Builder& builder = *voxels.builder;
  const Value column = unsqueeze(voxels, 1);
  Value index = column;
  Value is_inside = true;
  Value stride = 1;
  for (int axis = 2, period = 1; axis >= 0; --axis, period *= 3) {
    Integers steps;
    for (int place = 0; place < 27; ++place) {
      if (place != 27 / 2) steps.push_back(place / period % 3 - 1);
    }
    const Value step = builder.integers(steps);
    const Value position = column / stride % channel.extent[axis] + step;
    is_inside = is_inside && position >= 0 && position < channel.extent[axis];
    index = index + step * stride;
    stride = stride * channel.extent[axis];
  }
  return where(is_inside, channel.values[where(is_inside, index, 0)], NAN);
}

}  // namespace

Distribution distribution_of(const Channel& channel, const Value& stride, const Value& shares) {
  const Moments& all = channel.all;
  const Value voxels = length(channel.values);
  const Value stretches = indices_below((voxels + stride - 1) / stride);
  const Value places =
      stretches * stride + cast(cast(shares[stretches], Type::float64) * stride, Type::int64);
  const auto values_at = [&](const Value& index) {
    return where(index < voxels, channel.values[min(index, voxels - 1)], NAN);
  };
  const Value values = values_at(places);
  const Value present = keep(values, is_number(values));
  // A sample that has missed every voxel gives what one of a single value does.
  const Value sample = slice(join({present, all.mean}), 0, max(length(present), 1));
  const Value total = length(sample);

  Distribution found{.sorted = smallest(sample, total)};
  const Runs runs(found.sorted);
  const Value spikes = spikes_of(runs, total);
  const Value is_rest = !is_among(found.sorted, spikes);
  const Value varies = length(runs.values) > 1;
  found.is_discrete = length(runs.values) - length(spikes) < kLeastContinuousValues;
  found.fences = choose_range(
                     found.is_discrete,
                     [&] {
                       return choose_range(
                           varies, [&] { return signal_among(runs); }, [&] { return all.range; });
                     },
                     [&] { return without_strays_and_tails(keep(found.sorted, is_rest), tail_of(total)); })
                     .widened(1);
  found.padding = keep(spikes, !found.is_discrete || !found.fences.holds(spikes));

  const Value rest = keep(found.sorted, where(found.is_discrete, found.fences.holds(found.sorted), is_rest));
  const Moments bulk = moments_of(keep(rest, found.fences.holds(rest)));
  found.bulk = {all.count, where(varies, bulk.mean, all.mean), where(varies, bulk.deviation, all.deviation),
                either(varies, bulk.range, all.range)};
  const Value noise = where(found.is_discrete, 0, noise_of(values, values_at(places + 1), found.padding));
  found.noise = where(varies, where(noise > 0, noise, lowest(runs.steps)), all.range.width());
  found.quantiles = quantiles_of(rest, found.fences, found.bulk);
  found.is_undersampled = is_undersampled(found, sum(is_rest), all);
  return found;
}

Value is_border(const Channel& channel, const Distribution& volume) {
  Builder& builder = *channel.values.builder;
  const Value corners = builder.integers({0, 1, 2, 3, 4, 5, 6, 7});
  Value index = 0;
  for (int axis = 0; axis < 3; ++axis)
    index = index * channel.extent[axis] + corners / (1 << axis) % 2 * (channel.extent[axis] - 1);
  // With one more row, so that there is always something to sum.
  const Value matches = equal(unsqueeze(join({volume.padding, NAN}), 1), channel.values[index]);
  return without_last(reduce("ReduceSum", cast(matches, Type::int64), 1)) >= kBorderCorners;
}

Range connected_range(const Channel& channel, const Distribution& volume) {
  const Value& sorted = volume.sorted;
  const auto grow = [&](const Value& /*round*/, const Values& ends) -> Values {
    const Range wider = range_of(keep(sorted, Range{ends[0], ends[1]}.widened(kWideGap).holds(sorted)));
    return {min(wider.low, ends[0]), max(wider.high, ends[1]), wider.low < ends[0] || wider.high > ends[1]};
  };
  const Values ends =
      sorted.builder->repeat(length(sorted), {volume.bulk.range.low, volume.bulk.range.high}, grow);
  const Range reach = Range{ends[0], ends[1]}.widened(kWideGap);
  const Range& all = channel.all.range;
  return {where(reach.holds(all.low), all.low, ends[0]), where(reach.holds(all.high), all.high, ends[1])};
}

Range coherent_range(const Channel& channel, const Distribution& volume, const Range& connected) {
  const Value outliers = indices_of((channel.values < connected.low || channel.values > connected.high) &&
                                    !is_among(channel.values, volume.padding));
  const auto with_events = [&] {
    const Value values = channel.values[outliers];
    const Value own = unsqueeze(values, 1);
    const Value others = neighbours_of(channel, outliers);
    const Value count = !is_among(others, volume.padding);
    const auto for_any_other = [&](const Value& condition) {
      return reduce("ReduceSum", cast(count && condition, Type::float32), 1) > 0;
    };
    const Moments& bulk = volume.bulk;
    const Value widths_away = max(bulk.range.low - values, values - bulk.range.high) / bulk.range.width();
    const Value is_fill = for_any_other(equal(others, own)) && widths_away > kFillWidths;
    const Value has_like =
        for_any_other(kMostSharpness * each("Abs", others - bulk.mean) >= each("Abs", own - bulk.mean));
    const Value events = keep(values, !is_fill && has_like);
    return either(length(events) > sum(!is_fill && !has_like),
                  range_of(join({events, connected.low, connected.high})), connected);
  };
  return choose_range(length(outliers) > 0, with_events, [&] { return connected; });
}

}  // namespace ag::exported
