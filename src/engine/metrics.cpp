#include "engine/metrics.h"

namespace ag {
namespace {

// The mean of those values that are defined.
class Mean {
 public:
  void add(double value) {
    if (std::isnan(value)) return;
    sum_ += value;
    count_ += 1;
  }

  double value() const { return count_ > 0 ? sum_ / count_ : NAN; }

 private:
  double sum_ = 0;
  double count_ = 0;
};

template <class Range, class Figure>
double mean_of(const Range& items, const Figure& figure) {
  Mean mean;
  for (const auto& item : items) mean.add(std::invoke(figure, item));
  return mean.value();
}

double ratio(double numerator, double denominator) { return denominator > 0 ? numerator / denominator : NAN; }

void score_classes(Scores& scores, const std::vector<uint64_t>& confusion, const DataConfig& data) {
  const size_t count = data.classes.size();
  double right = 0;
  for (size_t c = 0; c < count; ++c) {
    double actual = 0;
    double predicted = 0;
    for (size_t other = 0; other < count; ++other) {
      actual += static_cast<double>(confusion[c * count + other]);
      predicted += static_cast<double>(confusion[other * count + c]);
    }
    const auto both = static_cast<double>(confusion[c * count + c]);
    scores.classes.push_back({data.classes[c], actual, ratio(2 * both, actual + predicted),
                              ratio(both, actual + predicted - both)});
    scores.voxels += actual;
    right += both;
  }
  const auto foreground_mean = [&](double ClassScores::*figure) {
    return mean_of(scores.classes, [&](const ClassScores& c) {
      return c.label == data.background || c.label == data.ignore_label ? NAN : c.*figure;
    });
  };
  scores.confusion = confusion;
  scores.accuracy = ratio(right, scores.voxels);
  scores.mean_dice = foreground_mean(&ClassScores::dice);
  scores.mean_iou = foreground_mean(&ClassScores::iou);
}

void score_channels(Scores& scores, const FileSums& sums, const Scaling& scaling) {
  double squared_total = 0;
  double terms = 0;
  for (size_t c = 0; c < sums.targets.size(); ++c) {
    const Moments& target = sums.targets[c];
    const double squared = sums.tallies.errors[c * SumErrors::kSums + SumErrors::squared];
    const double absolute = sums.tallies.errors[c * SumErrors::kSums + SumErrors::absolute];
    const double unit = scaling.scale.empty() ? 1 : scaling.scale[c];
    scores.channels.push_back({unit * std::sqrt(ratio(squared, target.count)),
                               unit * ratio(absolute, target.count), 1 - ratio(squared, target.squares)});
    scores.voxels = std::max(scores.voxels, target.count);
    squared_total += squared;
    terms += target.count;
  }
  scores.mean = {mean_of(scores.channels, &ChannelScores::rmse),
                 mean_of(scores.channels, &ChannelScores::mae), mean_of(scores.channels, &ChannelScores::r2)};
  scores.badness = ratio(squared_total, terms);
}

void average_over_files(Scores& overall, const std::vector<Scores>& files) {
  overall.mean_dice = mean_of(files, &Scores::mean_dice);
  overall.mean_iou = mean_of(files, &Scores::mean_iou);
  overall.badness = -overall.mean_dice;
  for (size_t c = 0; c < overall.classes.size(); ++c) {
    overall.classes[c].dice = mean_of(files, [&](const Scores& file) { return file.classes[c].dice; });
    overall.classes[c].iou = mean_of(files, [&](const Scores& file) { return file.classes[c].iou; });
  }
}

}  // namespace

Evaluation evaluation_of(std::span<const FileSums> files, const DataConfig& data,
                         const Scaling& target_scaling) {
  const auto scores_of = [&](const FileSums& sums) {
    Scores scores{.name = sums.name};
    if (data.task == Task::classify) {
      score_classes(scores, sums.tallies.confusion, data);
    } else {
      score_channels(scores, sums, target_scaling);
    }
    return scores;
  };
  Evaluation evaluation;
  FileSums pooled{.name = "overall", .targets = std::vector<Moments>(files.front().targets.size())};
  for (const FileSums& file : files) {
    evaluation.files.push_back(scores_of(file));
    pooled.tallies += file.tallies;
    for (size_t c = 0; c < file.targets.size(); ++c) pooled.targets[c] += file.targets[c];
  }
  evaluation.overall = scores_of(pooled);
  if (data.task == Task::classify) average_over_files(evaluation.overall, evaluation.files);
  return evaluation;
}

}  // namespace ag
