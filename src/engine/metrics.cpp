#include "engine/metrics.h"

#include <numeric>

namespace ag {
namespace {

double ratio(double numerator, double denominator) { return denominator > 0 ? numerator / denominator : NAN; }

// The mean of those values that are defined.
template <class Range, class Value>
double mean_of(const Range& items, const Value& value_of) {
  double sum = 0;
  double count = 0;
  for (const auto& item : items) {
    if (const double value = value_of(item); !std::isnan(value)) {
      sum += value;
      count += 1;
    }
  }
  return ratio(sum, count);
}

// One minus the model's error as a share of the error of forecasting no change.
Figure skill(double error, double persistence) { return {"skill", "skill", 1 - ratio(error, persistence)}; }

// Of one class against all others.
struct Outcomes {
  double both = 0;
  double actual = 0;
  double predicted = 0;
};

Outcomes outcomes_of(const Tallies& tallies, size_t c, size_t count, Head head) {
  if (head == Head::sigmoid) {
    const double* cells = &tallies[c * TallyLabels::kSums];
    return {cells[3], cells[2] + cells[3], cells[1] + cells[3]};
  }
  Outcomes outcomes{.both = tallies[c * count + c]};
  for (size_t other = 0; other < count; ++other) {
    outcomes.actual += tallies[c * count + other];
    outcomes.predicted += tallies[other * count + c];
  }
  return outcomes;
}

void score_classes(Scores& scores, const VolumeSums& sums, const DataConfig& data) {
  const bool exclusive = scores.head == Head::softmax;
  const size_t count = exclusive ? data.classes.size() : sums.tallies.size() / TallyLabels::kSums;
  const double decisions = std::accumulate(sums.tallies.begin(), sums.tallies.end(), 0.0);
  double wrong = 0;
  for (size_t c = 0; c < count; ++c) {
    const auto [both, actual, predicted] = outcomes_of(sums.tallies, c, count, scores.head);
    scores.parts.push_back({exclusive ? data.classes[c] : static_cast<int64_t>(c),
                            actual,
                            {{"dice", "Dice", ratio(2 * both, actual + predicted)},
                             {"iou", "IoU", ratio(both, actual + predicted - both)},
                             {"precision", "precision", ratio(both, predicted)},
                             {"recall", "recall", ratio(both, actual)},
                             {"hd95", "HD95", sums.distances.empty() ? NAN : sums.distances[c]}}});
    wrong += actual - both + (exclusive ? 0 : predicted - both);
  }
  const auto foreground_mean = [&](std::string_view key) {
    return mean_of(scores.parts, [&](const PartScores& part) {
      return exclusive && (part.label == data.background_class() || part.label == data.ignored_class())
                 ? NAN
                 : figure(part.figures, key);
    });
  };
  scores.voxels = exclusive ? decisions : decisions / static_cast<double>(count);
  scores.figures = {{"mean_dice", "mean Dice", foreground_mean("dice")},
                    {"mean_iou", "mean IoU", foreground_mean("iou")},
                    {"mean_hd95", "mean HD95", foreground_mean("hd95")},
                    {"accuracy", "accuracy", 1 - ratio(wrong, decisions)}};
  if (data.lead > 0) {
    scores.figures.push_back(
        skill(wrong, std::accumulate(sums.persistence.begin(), sums.persistence.end(), 0.0)));
  }
  if (exclusive) scores.confusion = sums.tallies;
}

void score_channels(Scores& scores, const VolumeSums& sums, const DataConfig& data) {
  for (size_t c = 0; c < sums.targets.size(); ++c) {
    const Moments& target = sums.targets[c];
    const double squared = sums.tallies[c * SumErrors::kSums + SumErrors::squared];
    const double absolute = sums.tallies[c * SumErrors::kSums + SumErrors::absolute];
    Figures figures{{"rmse", "RMSE", std::sqrt(ratio(squared, target.count))},
                    {"mae", "MAE", ratio(absolute, target.count)},
                    {"r2", "R2", 1 - ratio(squared, target.squares)},
                    {"relative_l2", "relative L2",
                     std::sqrt(ratio(squared, target.squares + target.count * target.mean * target.mean))}};
    if (data.lead > 0) figures.push_back(skill(squared, sums.persistence.empty() ? 0 : sums.persistence[c]));
    scores.parts.push_back({static_cast<int64_t>(c), target.count, figures});
    scores.voxels = std::max(scores.voxels, target.count);
  }
  scores.figures = scores.parts.front().figures;
  for (Figure& mean : scores.figures) {
    mean.value =
        mean_of(scores.parts, [&](const PartScores& part) { return figure(part.figures, mean.key); });
  }
}

// Over files, each of which stands for the mean of its volumes.
void average_over_files(Scores& overall, std::span<const Scores> volumes) {
  std::vector<std::span<const Scores>> files;
  while (!volumes.empty()) {
    const auto other = std::ranges::find_if(
        volumes, [&](const Scores& volume) { return volume.file != volumes.front().file; });
    files.push_back(volumes.first(other - volumes.begin()));
    volumes = volumes.subspan(files.back().size());
  }
  const auto mean_over_files = [&](const auto& value_of) {
    return mean_of(files, [&](std::span<const Scores> file) { return mean_of(file, value_of); });
  };
  for (Figure& mean : overall.figures) {
    if (!std::string_view(mean.key).starts_with("mean_")) continue;
    mean.value = mean_over_files([&](const Scores& volume) { return figure(volume.figures, mean.key); });
  }
  for (size_t c = 0; c < overall.parts.size(); ++c) {
    for (Figure& mean : overall.parts[c].figures) {
      mean.value =
          mean_over_files([&](const Scores& volume) { return figure(volume.parts[c].figures, mean.key); });
    }
  }
}

}  // namespace

double figure(const Figures& figures, std::string_view key) {
  const auto found = std::ranges::find(figures, key, &Figure::key);
  return found == figures.end() ? NAN : found->value;
}

// R2 puts channels of different units on one footing, but a constant target has none.
double Scores::badness() const {
  if (head != Head::linear) return -figure(figures, "mean_dice");
  return std::isnan(figure(figures, "r2")) ? figure(figures, "rmse") : -figure(figures, "r2");
}

VolumeSums::VolumeSums(const Volume& volume)
    : file(volume.file),
      name(volume.name),
      targets(volume.survey.target),
      persistence(volume.survey.persistence_errors()) {}

Evaluation evaluation_of(std::span<const VolumeSums> volumes, const Config& config) {
  const auto scores_of = [&](const VolumeSums& sums) {
    Scores scores{.file = sums.file, .name = sums.name, .head = config.head()};
    (scores.head == Head::linear ? score_channels : score_classes)(scores, sums, config.data);
    return scores;
  };
  Evaluation evaluation;
  VolumeSums pooled;
  pooled.name = "overall";
  for (const VolumeSums& volume : volumes) {
    evaluation.volumes.push_back(scores_of(volume));
    add_each(pooled.tallies, volume.tallies);
    add_each(pooled.persistence, volume.persistence);
    add_each(pooled.targets, volume.targets);
  }
  evaluation.overall = scores_of(pooled);
  if (config.head() != Head::linear) average_over_files(evaluation.overall, evaluation.volumes);
  return evaluation;
}

}  // namespace ag
