#include "metrics/metrics.h"

#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "render/table.h"

namespace ag {
namespace {

constexpr const char* kMeanRelativeL2 = "mean_relative_l2";

double ratio(double numerator, double denominator) { return denominator > 0 ? numerator / denominator : NAN; }

// The mean of those values that are defined.
class Mean {
 public:
  void add(double value) {
    if (std::isnan(value)) return;
    sum_ += value;
    count_ += 1;
  }

  double value() const { return ratio(sum_, count_); }

 private:
  double sum_ = 0;
  double count_ = 0;
};

template <class Range, class Value>
double mean_of(const Range& items, const Value& value_of) {
  Mean mean;
  for (const auto& item : items) mean.add(value_of(item));
  return mean.value();
}

// One minus the model's error as a share of the error of forecasting no change.
Figure skill(double error, double persistence) { return {"skill", "skill", 1 - ratio(error, persistence)}; }

// Of one class against all others.
struct Outcomes {
  double both = 0;
  double actual = 0;
  double predicted = 0;
};

std::vector<Outcomes> outcomes_of(std::span<const SparseCounts::Cell> cells, size_t count, Head head) {
  std::vector<Outcomes> outcomes(count);
  for (const auto& [index, whole] : cells) {
    const auto voxels = static_cast<double>(whole);
    if (head == Head::softmax) {
      outcomes[index / count].actual += voxels;
      outcomes[index % count].predicted += voxels;
      if (index / count == index % count) outcomes[index / count].both += voxels;
      continue;
    }
    const auto label = static_cast<int>(index / TallyLabels::kSums);
    const auto voxels_if = [&, cell = index](bool is_true, bool is_predicted) {
      return cell == static_cast<size_t>(TallyLabels::cell(label, is_true, is_predicted)) ? voxels : 0;
    };
    outcomes[label].both += voxels_if(true, true);
    outcomes[label].actual += voxels_if(true, true) + voxels_if(true, false);
    outcomes[label].predicted += voxels_if(true, true) + voxels_if(false, true);
  }
  return outcomes;
}

// From the cells of a confusion matrix.
Outcomes outcomes_in(const ClassRegion& region, std::span<const SparseCounts::Cell> cells,
                     const std::vector<int64_t>& classes) {
  Outcomes outcomes;
  for (const auto& [index, whole] : cells) {
    const auto voxels = static_cast<double>(whole);
    const bool is_true = region.holds(classes[index / classes.size()]);
    const bool is_predicted = region.holds(classes[index % classes.size()]);
    outcomes.both += is_true && is_predicted ? voxels : 0;
    outcomes.actual += is_true ? voxels : 0;
    outcomes.predicted += is_predicted ? voxels : 0;
  }
  return outcomes;
}

Figures overlap_figures(const Outcomes& outcomes, double hd95, LengthUnit unit) {
  const auto [both, actual, predicted] = outcomes;
  return {{"dice", "Dice", ratio(2 * both, actual + predicted)},
          {"iou", "IoU", ratio(both, actual + predicted - both)},
          {"precision", "precision", ratio(both, predicted)},
          {"recall", "recall", ratio(both, actual)},
          {"hd95", "HD95", hd95, unit}};
}

Figures object_figures(double actual, double predicted, double matched) {
  return {{"object_f1", "object F1", ratio(2 * matched, actual + predicted)},
          {"object_precision", "object precision", ratio(matched, predicted)},
          {"object_recall", "object recall", ratio(matched, actual)},
          {"true_objects", "true objects", actual, LengthUnit::none, true},
          {"predicted_objects", "predicted objects", predicted, LengthUnit::none, true},
          {"matched_objects", "matched objects", matched, LengthUnit::none, true}};
}

// Distances between interiors or rims would say nothing of the objects.
void score_objects(Scores& scores, const VolumeSums& sums) {
  const auto is_distance = [](const Figure& one) { return std::string_view(one.key).ends_with("hd95"); };
  std::erase_if(scores.figures, is_distance);
  for (PartScores& part : scores.parts) std::erase_if(part.figures, is_distance);
  const Figures unknown = object_figures(NAN, NAN, NAN);
  scores.figures.insert(scores.figures.begin(), unknown.begin(), unknown.end());
  if (sums.objects) scores.set_objects(*sums.objects);
}

void score_classes(Scores& scores, const VolumeSums& sums, const Config& config, size_t count) {
  const DataConfig& data = config.data;
  const bool exclusive = scores.head == Head::softmax;
  const std::vector<SparseCounts::Cell> cells = sums.tallies.counts.cells();
  const std::vector<Outcomes> outcomes = outcomes_of(cells, count, scores.head);
  std::vector<double> distances(count + data.regions.size(), NAN);
  for (const auto& [part, hd95] : sums.distances) distances[part] = hd95;
  double decisions = 0;
  for (const SparseCounts::Cell& cell : cells) decisions += static_cast<double>(cell.count);
  double wrong = 0;
  for (size_t c = 0; c < count; ++c) {
    const auto [both, actual, predicted] = outcomes[c];
    const int64_t label = exclusive ? data.classes[c] : static_cast<int64_t>(c);
    scores.parts.push_back({label, actual, overlap_figures(outcomes[c], distances[c], sums.length_unit),
                            data.class_name(label), data.describe_class(label)});
    wrong += actual - both + (exclusive ? 0 : predicted - both);
  }
  for (size_t r = 0; r < data.regions.size(); ++r) {
    const ClassRegion& region = data.regions[r];
    const Outcomes own = outcomes_in(region, cells, data.classes);
    scores.regions.push_back({static_cast<int64_t>(r), own.actual,
                              overlap_figures(own, distances[count + r], sums.length_unit), region.name,
                              region.name});
  }
  const auto foreground_mean = [&](std::string_view key) {
    if (!scores.regions.empty())
      return mean_of(scores.regions, [&](const PartScores& region) { return figure(region.figures, key); });
    return mean_of(scores.parts, [&](const PartScores& part) {
      return is_foreground(part.label, config) ? figure(part.figures, key) : NAN;
    });
  };
  scores.voxels = exclusive ? decisions : decisions / static_cast<double>(count);
  scores.figures = {{"mean_dice", "mean Dice", foreground_mean("dice")},
                    {"mean_iou", "mean IoU", foreground_mean("iou")},
                    {"mean_hd95", "mean HD95", foreground_mean("hd95"), sums.length_unit},
                    {"accuracy", "accuracy", 1 - ratio(wrong, decisions)}};
  if (data.lead > 0) {
    scores.figures.push_back(
        skill(wrong, std::accumulate(sums.persistence.begin(), sums.persistence.end(), 0.0)));
  }
  scores.counts = sums.tallies.counts;
  scores.length_unit = sums.length_unit;
  scores.coverage = sums.coverage;
}

void score_channels(Scores& scores, const VolumeSums& sums, const DataConfig& data) {
  for (size_t c = 0; c < sums.targets.size(); ++c) {
    const Moments& target = sums.targets[c];
    const double squared = sums.tallies.errors[c * SumErrors::kSums + SumErrors::squared];
    const double absolute = sums.tallies.errors[c * SumErrors::kSums + SumErrors::absolute];
    Figures figures{{"rmse", "RMSE", std::sqrt(ratio(squared, target.count))},
                    {"mae", "MAE", ratio(absolute, target.count)},
                    {"r2", "R2", 1 - ratio(squared, target.squares)},
                    {"relative_l2", "relative L2",
                     std::sqrt(ratio(squared, target.squares + target.count * target.mean * target.mean))}};
    const double persistence = sums.persistence.empty() ? NAN : sums.persistence[c];
    if (data.lead > 0) figures.push_back(skill(squared, persistence));
    figures.push_back({kMeanRelativeL2, "mean relative L2", figure(figures, "relative_l2")});
    scores.parts.push_back({static_cast<int64_t>(c), target.count, figures, "", std::to_string(c),
                            std::sqrt(ratio(persistence, target.count))});
    scores.voxels = std::max(scores.voxels, target.count);
  }
  scores.figures = scores.parts.front().figures;
  for (Figure& mean : scores.figures) {
    mean.value =
        mean_of(scores.parts, [&](const PartScores& part) { return figure(part.figures, mean.key); });
  }
}

// Calls body(figure) for those whose overall value is a mean over files, always in the same order.
template <class AnyScores, class Body>
void for_each_averaged(AnyScores& scores, const Body& body) {
  for (auto& figure : scores.figures) {
    if (std::string_view(figure.key).starts_with("mean_")) body(figure);
  }
  for (auto& part : scores.parts) std::ranges::for_each(part.figures, body);
  for (auto& region : scores.regions) std::ranges::for_each(region.figures, body);
}

bool has_foreground(const Scores& scores, const Config& config) {
  return std::ranges::any_of(scores.parts, [&](const PartScores& part) {
    return part.voxels > 0 && is_foreground(part.label, config);
  });
}

// Why the distances of these volumes have no mean, if they have none. Each stands for all with its unit.
std::string why_incomparable(const std::map<LengthUnit, std::string>& examples) {
  if (examples.contains(LengthUnit::none)) {
    return fmt::format("There is no overall hd95, since that of {} did not fit in `memory`.",
                       examples.at(LengthUnit::none));
  }
  if (examples.size() < 2) return {};
  return fmt::format(
      "There is no overall hd95, since {} has a spacing and {} has none. Evaluate them apart, or set "
      "data.spacing for all.",
      examples.at(LengthUnit::micrometres), examples.at(LengthUnit::voxels));
}

}  // namespace

std::string format_figure(const Figure& figure) {
  if (figure.is_count && !std::isnan(figure.value)) return fmt::format("{:.0f}", figure.value);
  const bool is_length = figure.unit != LengthUnit::none && !std::isnan(figure.value);
  return is_length ? format_length(figure.value, figure.unit) : format_score(figure.value);
}

LabelCoverage label_coverage(const Survey& survey) {
  if (survey.input.empty()) return {};
  return {survey.unlabelled, survey.input.front().count};
}

std::string describe_sparse(const LabelCoverage& coverage) {
  return fmt::format("sparse labels, on {:.2g}% of the voxels", 100 * (1 - coverage.unlabelled_share()));
}

std::string sparse_caveat(const LabelCoverage& coverage) {
  if (!coverage.is_sparse()) return {};
  return fmt::format("These scores are over {}, and do not measure the whole segmentation.",
                     describe_sparse(coverage));
}

bool is_foreground(int64_t label, const Config& config) {
  return config.head() == Head::sigmoid ||
         (label != config.data.background_class() && label != config.data.ignored_class());
}

double figure(const Figures& figures, std::string_view key) {
  const auto found = std::ranges::find(figures, key, &Figure::key);
  return found == figures.end() ? NAN : found->value;
}

void Scores::set_objects(const ObjectCounts& objects) {
  std::ranges::copy(
      object_figures(static_cast<double>(objects.actual), static_cast<double>(objects.predicted),
                     static_cast<double>(objects.matched)),
      figures.begin());
}

// R2 puts channels of different units on one footing, but a constant target has none.
double Scores::badness() const {
  if (const double f1 = figure(figures, "object_f1"); !std::isnan(f1)) return -f1;
  if (head != Head::linear) return -figure(figures, "mean_dice");
  if (const double error = figure(figures, judged_by); !std::isnan(error)) return error;
  return std::isnan(figure(figures, "r2")) ? figure(figures, "rmse") : -figure(figures, "r2");
}

std::vector<double> Scores::confusion() const {
  if (head != Head::softmax) return {};
  std::vector<double> matrix(parts.size() * parts.size());
  counts.add_to(matrix);
  return matrix;
}

TallySums::TallySums(const Tallies& tallies, Head head)
    : counts(head == Head::linear ? SparseCounts() : SparseCounts(tallies)),
      errors(head == Head::linear ? tallies : Tallies()) {}

TallySums& TallySums::operator+=(const TallySums& other) {
  counts += other.counts;
  add_each(errors, other.errors);
  return *this;
}

VolumeSums::VolumeSums(const Volume& volume)
    : file(volume.file),
      name(volume.name),
      targets(volume.survey.true_values()),
      persistence(volume.survey.persistence_errors()),
      coverage(label_coverage(volume.survey)) {}

Evaluation::Evaluation(std::vector<VolumeSums> volumes, const Config& config, int outputs)
    : volumes_(std::move(volumes)), config_(config), outputs_(outputs) {
  VolumeSums pooled;
  pooled.name = "overall";
  std::vector<double> counts(tally_count(config.head(), outputs));
  for (const VolumeSums& sums : volumes_) {
    sums.tallies.counts.add_to(counts);
    add_each(pooled.tallies.errors, sums.tallies.errors);
    add_each(pooled.persistence, sums.persistence);
    add_each(pooled.targets, sums.targets);
    pooled.coverage.unlabelled += sums.coverage.unlabelled;
    pooled.coverage.present += sums.coverage.present;
    if (sums.objects) pooled.objects = pooled.objects.value_or(ObjectCounts()) + *sums.objects;
  }
  pooled.tallies.counts = SparseCounts(counts);
  overall_ = scores_of(pooled);
  config.head() == Head::linear ? average_relative_errors() : average_over_files();
}

std::vector<Scores> Evaluation::files() const {
  std::vector<Scores> all;
  for (auto first = volumes_.begin(), end = first; first != volumes_.end(); first = end) {
    end =
        std::find_if(first, volumes_.end(), [&](const VolumeSums& sums) { return sums.file != first->file; });
    all.push_back(end - first == 1 ? scores_of(*first)
                                   : Evaluation({first, end}, config_, outputs_).overall());
    all.back().name =
        end - first == 1 ? first->name : fmt::format("{} ({} volumes)", first->file, end - first);
  }
  return all;
}

// This figure comes last. A volume whose target is all zero has none.
void Evaluation::average_relative_errors() {
  std::vector<Mean> means(overall_.parts.size());
  for (const VolumeSums& sums : volumes_) {
    for (const PartScores& part : scores_of(sums).parts) means[part.label].add(part.figures.back().value);
  }
  for (PartScores& part : overall_.parts) part.figures.back().value = means[part.label].value();
  overall_.figures.back().value = mean_of(means, std::mem_fn(&Mean::value));
}

Scores Evaluation::scores_of(const VolumeSums& sums) const {
  Scores scores{.file = sums.file, .name = sums.name, .head = config_.head()};
  if (scores.head == Head::linear) {
    score_channels(scores, sums, config_.data);
    // With a long tail, R2 would go by a few voxels.
    if (config_.train.loss == LossKind::poisson) scores.judged_by = "mae";
    if (config_.train.loss == LossKind::relative_l2) scores.judged_by = kMeanRelativeL2;
  } else {
    score_classes(scores, sums, config_, outputs_);
    if (config_.data.finds_objects()) score_objects(scores, sums);
  }
  return scores;
}

// Each file stands for the mean of its volumes.
void Evaluation::average_over_files() {
  std::vector<Figure*> averaged;
  for_each_averaged(overall_, [&](Figure& mean) { averaged.push_back(&mean); });
  std::vector<Mean> of_files(averaged.size());
  std::vector<Mean> of_volumes(averaged.size());
  std::map<LengthUnit, std::string> units;  // and the first volume with foreground that has each
  for (size_t i = 0; i < volumes_.size(); ++i) {
    const Scores scores = volume(i);
    if (has_foreground(scores, config_)) units.try_emplace(scores.length_unit, scores.name);
    auto mean = of_volumes.begin();
    for_each_averaged(scores, [&](const Figure& own) { (mean++)->add(own.value); });
    if (i + 1 < volumes_.size() && volumes_[i + 1].file == volumes_[i].file) continue;
    for (size_t k = 0; k < averaged.size(); ++k) of_files[k].add(std::exchange(of_volumes[k], {}).value());
  }
  for (size_t k = 0; k < averaged.size(); ++k) averaged[k]->value = of_files[k].value();

  // A perfect model would have no Dice here, and any other 0, which would seem the better of the two.
  if (units.empty()) {
    omissions_.emplace_back(
        "No volume has any foreground, so there is no overall mean Dice; see the accuracy.");
    for (Figure& mean : overall_.figures) {
      if (std::ranges::count(averaged, &mean) > 0) mean.value = NAN;
    }
    return;
  }
  if (config_.data.finds_objects()) return;
  if (std::string reason = why_incomparable(units); reason.empty()) {
    overall_.length_unit = units.begin()->first;
  } else {
    omissions_.push_back(std::move(reason));
  }
  for (Figure* mean : averaged) {
    if (!std::string_view(mean->key).ends_with("hd95")) continue;
    mean->unit = overall_.length_unit;
    if (mean->unit == LengthUnit::none) mean->value = NAN;
  }
}

}  // namespace ag
