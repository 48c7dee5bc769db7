#include "train/forecast_defaults.h"

#include <complex>

#include "base/error.h"
#include "base/random.h"
#include "data/tiles.h"

namespace ag {
namespace {

// The mean of what the network learns, be that the target or its change, in a few small boxes along a
// volume's diagonal. There is one for each box and channel, and NaN is unknown. The mean of a whole globe
// would have neither day nor season, and one box alone might lie at sea.
std::vector<double> local_means(const Volume& volume) {
  constexpr int kSide = 8, kBoxes = 3;
  Box box{.extent = clipped({kSide, kSide, kSide}, volume.extent)};
  Block block;
  std::vector<double> means;
  for (int place = 1; place <= kBoxes; ++place) {
    for (int axis = 0; axis < 3; ++axis)
      box.origin[axis] = (volume.extent[axis] - box.extent[axis]) * place / (kBoxes + 1);
    volume.read(box, Parts::target, block, Precision::full);
    for (const Moments& channel : moments_of(block, block.target, {}, box.extent))
      means.push_back(channel.count > 0 ? channel.mean : NAN);
  }
  return means;
}

struct Probe {
  double day;
  std::array<std::array<double, 2>, 2> hands;  // of each clock
  // The local means, and then their changes in the next step, which show a cycle that slow weather hides.
  std::vector<double> signals;
};

Probe probe_of(std::span<const Volume> volumes, size_t index) {
  const Volume& volume = volumes[index];
  const auto file = volume.open();
  const Calendar& calendar = file->calendar().value();
  const double time =
      file->coordinate('t')->positions()[file->stored_step(file->frame_of(volume.frame).step)];
  std::vector<double> signals = local_means(volume);
  std::vector<double> changes(signals.size(), NAN);
  if (index + 1 < volumes.size()) {
    const Volume& next = volumes[index + 1];
    if (next.file == volume.file && next.sample == volume.sample && next.frame == volume.frame + 1)
      std::ranges::transform(local_means(next), signals, changes.begin(), std::minus());
  }
  signals.insert(signals.end(), changes.begin(), changes.end());
  return {calendar.day_of(time),
          {calendar.hands(Clock::hour_of_day, time), calendar.hands(Clock::day_of_year, time)},
          std::move(signals)};
}

// The share of a signal's variance from time to time that a sine wave explains, beyond what chance would.
double share_explained(std::span<const Probe> probes, Clock clock, size_t signal) {
  // Noise passes this, over the count, once in 400 times for all the signals together.
  const double chance = 2 * std::log(400.0 * static_cast<double>(probes.front().signals.size()));
  Moments values;
  std::complex<double> mean_hand;
  std::vector<std::pair<double, std::complex<double>>> known;
  for (const Probe& probe : probes) {
    const double value = probe.signals[signal];
    if (std::isnan(value) || std::isnan(probe.day)) continue;
    const auto [sine, cosine] = probe.hands[static_cast<size_t>(clock)];
    values += {1, value, 0, value, value};
    mean_hand += known.emplace_back(value, std::complex(cosine, sine)).second;
  }
  mean_hand /= values.count;
  std::complex<double> covariance;
  double spread = 0;
  for (const auto& [value, hand] : known) {
    covariance += (value - values.mean) * (hand - mean_hand);
    spread += std::norm(hand - mean_hand);
  }
  // Daily means all have one hour.
  if (!(spread > values.count / 2 && values.squares > 0)) return 0;
  return 2 * std::norm(covariance) / spread / values.squares - chance / values.count;
}

}  // namespace

void resolve_differences(Config& config, const Config* earlier) {
  DataConfig& data = config.data;
  if (data.task != Task::regress) return;
  if (earlier && !data.clock) data.clock = earlier->data.clock;
  if (data.differences || (data.lead == 0 && data.longest_lag() == 0)) return;
  if (earlier) {
    data.differences = earlier->data.differences;
  } else if (config.model.architecture == Architecture::multigrid && config.train.loss != LossKind::poisson) {
    data.differences = true;
  }
}

std::vector<Clock> helpful_clocks(std::span<const Volume> train) {
  constexpr size_t kMostProbes = 128;
  constexpr double kLeastShare = 0.05;
  // Within fewer turns, a trend would pass for a cycle.
  constexpr double kLeastTurns = 2;
  std::vector<size_t> chosen = Random{0}.permutation(train.size());
  chosen.resize(std::min(chosen.size(), kMostProbes));
  std::ranges::sort(chosen);
  std::vector<Probe> probes;
  probes.reserve(chosen.size());
  for (const size_t i : chosen) probes.push_back(probe_of(train, i));
  const auto [first, last] = std::ranges::minmax_element(probes, {}, &Probe::day);
  std::vector<Clock> clocks;
  for (const auto& [clock, days] : {std::pair(Clock::hour_of_day, 1), {Clock::day_of_year, 360}}) {
    double share = 0;
    for (size_t signal = 0; signal < probes.front().signals.size(); ++signal)
      share = std::max(share, share_explained(probes, clock, signal));
    if (last->day - first->day >= kLeastTurns * days * 0.9 && share > kLeastShare) clocks.push_back(clock);
  }
  return clocks;
}

// A summer's temperatures are all above zero too, but so far from it that none would be expected below.
std::vector<int> channels_bounded_at_zero(std::span<const Volume> train) {
  constexpr double kNearDeviations = 2.5;
  const std::vector<Moments> channels = true_values_of(train);
  std::vector<int> bounded;
  for (int c = 0; c < std::ssize(channels); ++c) {
    const Moments& values = channels[c];
    if (values.is_never_negative() && (values.low == 0 || values.mean < kNearDeviations * values.deviation()))
      bounded.push_back(c);
  }
  return bounded;
}

void require_positive_target(std::span<const Volume> train) {
  for (const Moments& values : true_values_of(train)) {
    if (values.is_positive()) continue;
    refuse(
        R"({}: its values are from {:g} to {:g}, but train.loss = "poisson" needs some above zero and none below)",
        train.front().target_place, values.low, values.high);
  }
}

}  // namespace ag
