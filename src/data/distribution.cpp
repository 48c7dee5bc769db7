#include "data/distribution.h"

#include <map>

#include "base/statistics.h"
#include "data/scaling_thresholds.h"
#include "data/sorting.h"

namespace ag {
namespace {

struct Run {
  double value;
  size_t count;
};

std::vector<Run> runs_of(std::span<const double> sorted) {
  std::vector<Run> runs;
  runs.reserve(sorted.size());
  for (const double value : sorted) {
    if (runs.empty() || runs.back().value != value) runs.push_back({value, 0});
    ++runs.back().count;
  }
  return runs;
}

// Values that are common, and far commoner than those next to them. The levels of quantised data are not.
std::vector<double> spikes_of(std::span<const Run> runs, size_t total) {
  const auto is_common = [&](const Run& run) {
    return static_cast<double>(run.count) > std::max(kTailShare * static_cast<double>(total), kSpikeRatio);
  };
  if (std::ranges::none_of(runs, is_common)) return {};
  std::vector<double> steps;
  for (size_t i = 1; i < runs.size(); ++i) steps.push_back(runs[i].value - runs[i - 1].value);
  const double usual_step = median_of(std::move(steps));
  const auto towers_over = [&](const Run& run, const Run& other) {
    return std::abs(run.value - other.value) > kSpikeRatio * usual_step ||
           static_cast<double>(run.count) > kSpikeRatio * static_cast<double>(other.count);
  };
  std::vector<double> spikes;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (is_common(runs[i]) && (i == 0 || towers_over(runs[i], runs[i - 1])) &&
        (i + 1 == runs.size() || towers_over(runs[i], runs[i + 1]))) {
      spikes.push_back(runs[i].value);
    }
  }
  return spikes;
}

// A handful of values are all signal, however rare, except for any that lie very far from two or more others.
// Zero is what a sparse channel holds where there is nothing, so it always is.
Range signal_among(std::span<const Run> runs) {
  const bool has_zero = std::ranges::count(runs, 0, &Run::value) > 0;
  Range signal{runs.front().value, runs.back().value};
  for (size_t first = 0; first < runs.size(); ++first) {
    for (size_t last = first + 1; last < runs.size(); ++last) {
      const Range inner{runs[first].value, runs[last].value};
      const double gap = kDiscreteGap * inner.width();
      if (inner.width() < signal.width() && (!has_zero || inner.holds(0)) &&
          (first == 0 || inner.low - runs[first - 1].value > gap) &&
          (last + 1 == runs.size() || runs[last + 1].value - inner.high > gap)) {
        signal = inner;
      }
    }
  }
  return signal;
}

std::span<const double> part_within(std::span<const double> sorted, const Range& range) {
  return {std::ranges::lower_bound(sorted, range.low), std::ranges::upper_bound(sorted, range.high)};
}

Range widened(const Range& range) { return {range.low - range.width(), range.high + range.width()}; }

Range without_tails(std::span<const double> sorted) {
  const auto tail = static_cast<size_t>(kTailShare * static_cast<double>(sorted.size()));
  return {sorted[tail], sorted[sorted.size() - 1 - tail]};
}

// Where padding leaves few other values, a few outliers are more than a tail's share of them. So up to `most`
// are first dropped from each end, if a vast gap parts them from the middle half.
std::span<const double> without_strays(std::span<const double> sorted, size_t most) {
  const size_t quarter = sorted.size() / 4;
  const double gap = kVastGap * (sorted[sorted.size() - 1 - quarter] - sorted[quarter]);
  size_t first = 0;
  size_t end = sorted.size();
  for (size_t count = 1; gap > 0 && count <= std::min(most, quarter); ++count) {
    if (sorted[count] - sorted[count - 1] > gap) first = count;
    if (sorted[sorted.size() - count] - sorted[sorted.size() - count - 1] > gap) end = sorted.size() - count;
  }
  return sorted.subspan(first, end - first);
}

double least_step(std::span<const Run> runs) {
  double step = INFINITY;
  for (size_t i = 1; i < runs.size(); ++i) step = std::min(step, runs[i].value - runs[i - 1].value);
  return step;
}

// Grows from the bulk, value by value, until the next is several times its width away.
Moments connected_to(const Range& bulk, std::span<const double> sorted, const Moments& all) {
  const auto within_reach = [](const Range& range) {
    return Range{range.low - kWideGap * range.width(), range.high + kWideGap * range.width()};
  };
  std::span<const double> part = part_within(sorted, bulk);
  for (size_t size = 0; size != part.size();) {
    size = part.size();
    part = part_within(sorted, within_reach({part.front(), part.back()}));
  }
  Moments connected = moments_of(part);
  const Range reach = within_reach(range_of(connected));
  if (reach.holds(all.low)) connected.low = all.low;
  if (reach.holds(all.high)) connected.high = all.high;
  return connected;
}

bool is_among(std::span<const double> values, double value) {
  return std::ranges::find(values, value) != values.end();
}

double noise_of(const ValueSample::Channel& sample, std::span<const double> padding) {
  std::vector<double> differences;
  differences.reserve(sample.values.size());
  for (size_t i = 0; i < sample.values.size(); ++i) {
    const double difference = std::abs(sample.values[i] - sample.next_values[i]);
    if (difference > 0 && !is_among(padding, sample.values[i]) && !is_among(padding, sample.next_values[i]))
      differences.push_back(difference);
  }
  return differences.empty() ? 0 : median_of(std::move(differences)) / kMedianDifference;
}

// Padding has the lowest label. A common value under any other, such as a saturated one, is that class's own.
std::vector<ClassValues> classes_of(std::span<const double> values, std::span<const double> labels,
                                    std::span<const double> padding, const Range& fences) {
  std::map<double, std::vector<double>> by_label;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (!std::isnan(labels[i]) && !std::isnan(values[i])) by_label[labels[i]].push_back(values[i]);
  }
  if (by_label.empty()) return {};
  std::erase_if(by_label.begin()->second, [&](double value) { return is_among(padding, value); });
  std::vector<ClassValues> classes;
  for (auto& [label, members] : by_label) {
    if (members.empty()) continue;
    const double median = median_of(members);
    for (double& value : members) value = std::clamp(value, fences.low, fences.high);
    classes.push_back({static_cast<int64_t>(label), median, moments_of(members)});
  }
  return classes;
}

// As if of all the voxels that the sampled ones stand for.
Moments weighted(Moments moments, double weight) {
  moments.count *= weight;
  moments.squares *= weight;
  return moments;
}

// Only values at the two ends give the largest variance that a mean and a range allow.
bool has_two_values(const Moments& all) {
  return all.squares >= kTwoValued * all.count * (all.mean - all.low) * (all.high - all.mean);
}

}  // namespace

Quantiles quantiles_of(std::span<const double> sorted) {
  Quantiles quantiles{};
  for (size_t i = 0; i < kQuantiles && !sorted.empty(); ++i)
    quantiles.at(i) = static_cast<float>(sorted[(2 * i + 1) * sorted.size() / (2 * kQuantiles)]);
  return quantiles;
}

Distribution distribution_of(const ValueSample::Channel& sample, const Moments& all,
                             std::span<const double> labels) {
  std::vector<double> sorted = sample.values;
  std::erase_if(sorted, [](double value) { return std::isnan(value); });
  Distribution found{
      .fences = widened(range_of(all)), .bulk = all, .connected = all, .noise = range_of(all).width()};
  if (sorted.empty()) return found;
  sort_numbers(sorted);
  const std::vector<Run> runs = runs_of(sorted);
  std::vector<double> padding = spikes_of(runs, sorted.size());
  const bool is_continuous = runs.size() - padding.size() >= kLeastContinuousValues;
  std::vector<double> rest = sorted;
  std::erase_if(rest, [&](double value) { return is_among(padding, value); });
  found.sampled = std::ssize(rest);

  found.is_discrete = !is_continuous;

  const auto tail = static_cast<size_t>(kTailShare * static_cast<double>(sorted.size()));
  if (runs.size() > 1)
    found.fences = widened(is_continuous ? without_tails(without_strays(rest, tail)) : signal_among(runs));
  if (!is_continuous) {
    std::erase_if(padding, [&](double value) { return found.fences.holds(value); });
    const std::span<const double> signal = part_within(sorted, found.fences);
    rest.assign(signal.begin(), signal.end());
  }
  for (const double value : padding)
    found.padding.push_back({value, std::ranges::count(sample.corners, value) >= kBorderCorners});
  // A sample of one value has missed whatever else there is, which only the exact figures then tell of.
  if (runs.size() > 1) {
    const double weight = all.count / static_cast<double>(sorted.size());
    found.bulk = weighted(moments_of(part_within(rest, found.fences)), weight);
    found.connected = weighted(connected_to(range_of(found.bulk), sorted, all), weight);
    found.noise = is_continuous ? noise_of(sample, padding) : 0;
    if (found.noise == 0) found.noise = least_step(runs);
  }
  const double deviation = found.bulk.deviation();
  for (double& value : rest) {
    value = deviation > 0
                ? (std::clamp(value, found.fences.low, found.fences.high) - found.bulk.mean) / deviation
                : 0;
  }
  found.quantiles = quantiles_of(rest);
  found.classes = classes_of(sample.values, labels, padding, found.fences);
  return found;
}

bool is_undersampled(const Distribution& distribution, const Moments& all) {
  const bool is_sparse =
      distribution.is_discrete && distribution.quantiles[1] == distribution.quantiles[kQuantiles - 2];
  return all.count > 0 && distribution.sampled < kEnoughSampled && (!distribution.is_discrete || is_sparse) &&
         !has_two_values(all);
}

}  // namespace ag
