#include "experiment/init_target.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/limits.h"
#include "data/labels.h"
#include "experiment/init_markers.h"
#include "experiment/init_question.h"
#include "inputs/many_classes.h"
#include "inputs/numbered_objects.h"

namespace ag {
namespace {

Answer as_quantity() { return {"`task` regress", "if they are a quantity"}; }

bool are_flags(const Census& census) {
  return std::ranges::none_of(census.flag_values, [](double value) { return std::isnan(value); });
}

bool is_one_hot(const Census& census) {
  return are_flags(census) && census.overlapping == 0 && census.unset == 0;
}

bool are_few_labels(const Census& census) {
  return census.between == 0 && census.wholes.size() >= 2 && census.wholes.size() <= kMostUnlistedClasses;
}

// Between samples a label changes more often than between any neighbours in space.
bool changes_most_between_channels(const Census& census) {
  const auto rate = [&](size_t axis) {
    return census.changes.at(axis) / std::max(census.pairs.at(axis), 1.0);
  };
  return rate(3) > std::max({rate(0), rate(1), rate(2)});
}

// A label map that was resampled like an image keeps its labels inside each region, and has fractions at the
// edges.
bool has_plateaus(const Census& census) {
  if (census.wholes.size() < 2 || census.wholes.size() > kMostUnlistedClasses) return false;
  double exact = 0;
  for (const auto& [whole, tally] : census.wholes) exact += tally.exact;
  const double background = census.wholes.at(census.commonest()).exact;
  return background > 0 && exact - background > (census.count() - background) / 8;
}

// A quantity in whole numbers recurs across files too. If it is smooth, each of its values borders on the
// next; if it is noisy, hardly any voxel has the same value all around.
bool look_like_quantity(std::span<const VolumeRegions> volumes, double background) {
  double voxels = 0;
  double interior = 0;
  double beside_next = 0;
  for (const VolumeRegions& volume : volumes) {
    for (const auto& [label, region] : volume.regions) {
      if (label == background) continue;
      const auto next = volume.regions.upper_bound(label);
      voxels += region.voxels;
      interior += region.interior;
      if (next == volume.regions.end() || region.touches.contains(next->first)) beside_next += region.voxels;
    }
  }
  return beside_next > 0.95 * voxels || interior < 0.02 * voxels;
}

class TargetReader {
 public:
  TargetReader(Config& config, const TargetEvidence& evidence)
      : config_(config), data_(config.data), evidence_(evidence), census_(evidence.census.all) {}

  void settle() {
    if (data_.takes_logarithm() && !given("data.task")) data_.task = Task::regress;
    if (given("train.loss") && !given("data.task"))
      data_.task = config_.head() == Head::linear ? Task::regress : Task::classify;
    if (data_.task == Task::classify && !must_classify() && !are_labels()) data_.task = Task::regress;
    if (!given("train.loss"))
      config_.train.loss = data_.task == Task::regress ? LossKind::mse : LossKind::cross_entropy;
    if (config_.head() == Head::linear || data_.task == Task::regress) return;
    if (evidence_.channels > 1) return settle_channels();
    if (census_.wholes.empty()) return;
    if (data_.numbers_objects()) return settle_object_background();
    if (!given("data.target_transform") && census_.between == 0 && !census_.is_exact())
      data_.target_transform = TargetTransform::round;
    if (config_.head() == Head::softmax && !given("data.classes") &&
        (census_.between == 0 || data_.target_transform == TargetTransform::round))
      question_classes();
  }

 private:
  bool given(const std::string& key) const { return evidence_.given->contains(key); }

  // With fractions, no transform at all only turns down the logarithm.
  bool must_classify() const {
    return (given("data.target_transform") &&
            (data_.target_transform != TargetTransform::none || census_.between == 0)) ||
           std::ranges::any_of(
               std::array{"data.task", "data.classes", "data.background", "data.ignore_label", "train.loss"},
               [&](const char* key) { return given(key); });
  }

  // That of the first file that shows the finding best.
  template <class Measure>
  const std::string& place_with_most(const Measure& measure) const {
    return std::ranges::max_element(evidence_.census.files, {},
                                    [&](const auto& file) { return measure(file.second); })
        ->first;
  }

  const std::string& place_of(double label) const {
    return place_with_most([&](const Census& file) { return file.wholes.contains(label); });
  }

  const std::string& place_of_inexact() const {
    return place_with_most([&](const Census& file) { return file.inexact == census_.inexact; });
  }

  std::vector<double> labels() const {
    std::vector<double> found;
    found.reserve(census_.wholes.size());
    for (const auto& [label, tally] : census_.wholes) found.push_back(label);
    return found;
  }

  bool are_labels() const {
    if (evidence_.channels > 1) return are_channels_labels();
    const Answer rounded{"`overrides` data.target_transform=round",
                         "if they are labels, to take the nearest whole number"};
    if (census_.between > 0) {
      const auto& files = evidence_.census.files;
      const auto clean =
          std::ranges::count_if(files, [](const auto& file) { return are_few_labels(file.second); });
      if (2 * clean < std::ssize(files) && !has_plateaus(census_)) return false;
      ask(evidence_.log, place_of_inexact(),
          fmt::format("it holds fractions such as {:.7g}, where {}", census_.inexact,
                      clean > 0 ? "other files hold only labels" : "many of its values are whole"),
          std::array{rounded, as_quantity()});
    }
    if (!census_.is_exact()) {
      if (census_.wholes.size() < 2) return false;
      // Labels are mostly consecutive, where the few values of a quantity, one for each material, are not.
      const std::vector<double> wholes = labels();
      if (wholes.back() - wholes.front() < 2 * static_cast<double>(wholes.size())) return true;
      ask(evidence_.log, place_of_inexact(),
          fmt::format("its values, such as {:.7g}, are all nearly whole", census_.inexact),
          std::array{rounded, as_quantity()});
    }
    if (!evidence_.stores_integers && !evidence_.is_complete && census_.wholes.size() < 2) {
      refuse("{}: the part of it that was read is constant; pass `task` classify or `task` regress",
             evidence_.census.files.front().first);
    }
    // A float holds only whole numbers once it is large enough.
    return evidence_.stores_integers || census_.wholes.size() <= kMostClasses;
  }

  bool are_channels_labels() const {
    if (are_flags(census_)) return true;
    if (!are_few_labels(census_)) return false;
    std::vector<Answer> answers{
        {"`axes` tzyx", "if the channels are samples, each a map of classes; give the input's order"},
        as_quantity()};
    const std::optional<Marker> marker = marker_by_value(census_);
    if (marker) answers.push_back(as_unlabelled(marker->label));
    ask(evidence_.log, place_with_most([](const Census& file) { return file.wholes.size(); }),
        fmt::format("its {} channels hold the whole numbers {}", evidence_.channels,
                    fmt::join(labels(), ", ")),
        answers);
  }

  void settle_channels() {
    if (data_.target_transform == TargetTransform::one_hot || config_.head() == Head::sigmoid) return;
    if (!given("data.target_transform")) {
      if (given("train.loss") || given("data.classes") || given("data.background") || is_one_hot(census_)) {
        data_.target_transform = TargetTransform::one_hot;
        return;
      }
      // Unset voxels are simply the background, unless a channel is larger and so may be that itself.
      if (are_flags(census_) && census_.overlapping == 0 && census_.unset < std::ranges::max(census_.hot)) {
        ask(evidence_.log, place_with_most([](const Census& file) { return file.unset; }),
            "no voxel has two of its channels set, but some have none",
            std::array{Answer{"`overrides` data.target_transform=one_hot `overrides` data.ignore_label=-1",
                              "if those are unlabelled"},
                       Answer{"`overrides` data.target_transform=one_hot",
                              "if those are the background, which gets the label -1"},
                       Answer{"`overrides` train.loss=bce", "if the channels' labels may overlap"}});
      }
    }
    if (!given("train.loss")) config_.train.loss = LossKind::bce;
  }

  static Answer as_unlabelled(double label) {
    return {fmt::format("`overrides` data.ignore_label={:.0f}", label), "if it marks unlabelled voxels"};
  }

  static Answer as_background(double label) {
    return {fmt::format("`overrides` data.background={:.0f}", label), "if it is the background"};
  }

  // Where there is no 0, the commonest id is the background, provided that it lies outside the objects' ids.
  std::optional<double> evident_background() const {
    const double commonest = census_.commonest();
    const bool is_outermost =
        commonest == census_.wholes.begin()->first || commonest == census_.wholes.rbegin()->first;
    return census_.wholes.contains(0) ? 0 : is_outermost ? std::optional(commonest) : std::nullopt;
  }

  void settle_object_background() {
    if (given("data.background") || census_.wholes.size() < 2) return;
    const std::optional<double> background = evident_background();
    const bool needs_background = data_.target_transform != TargetTransform::boundaries;
    std::optional<Marker> marker = marker_by_value(census_);
    // Of negative ids only -1 is a sign, since hashes make negative ids too.
    if (marker && marker->label < -1) marker.reset();
    if (!marker && needs_background) marker = marker_by_share(census_);
    if (marker && marker->label != background && !given("data.ignore_label")) {
      ask(evidence_.log, place_of(marker->label),
          fmt::format("the id {:.0f} {}", marker->label, marker->sign),
          std::array{as_unlabelled(marker->label), as_background(marker->label),
                     Answer{fmt::format("`overrides` data.background={:.0f}", background.value_or(0)),
                            "if it is an object"}});
    }
    if (!needs_background || background == 0) return;
    // Cells that fill a volume leave no background, and the commonest id is then just a large one.
    if (data_.finds_objects() && 3 * census_.wholes.at(census_.commonest()).near < census_.count()) return;
    if (!background) {
      refuse(
          "{}: it has no id 0; name the background with `overrides` data.background=ID. The commonest id is "
          "{:.0f}",
          place_of(census_.commonest()), census_.commonest());
    }
    if (std::abs(*background) <= 0x1p53) data_.background = static_cast<int64_t>(*background);
  }

  void question_marker(const std::optional<Marker>& marker) const {
    if (!marker || given("data.ignore_label") ||
        (data_.background && static_cast<double>(*data_.background) == marker->label))
      return;
    ask(evidence_.log, place_of(marker->label),
        fmt::format("the label {:.0f} {}", marker->label, marker->sign),
        std::array{as_unlabelled(marker->label), as_background(marker->label),
                   Answer{fmt::format("`overrides` 'data.classes=[{:.0f}]'", fmt::join(labels(), ",")),
                          "if it is a class like the others"}});
  }

  void question_objects(std::string_view finding) const {
    if (given("data.task")) return;
    std::vector<Answer> answers{
        {"`overrides` data.target_transform=instances",
         "if they number objects, to tell them apart and count them"},
        {"`overrides` data.target_transform=foreground",
         "if they number objects, to find the objects as one class"},
        {"`overrides` data.target_transform=boundaries", "if they number objects, to find their boundaries"}};
    if (!must_classify()) answers.push_back(as_quantity());
    if (census_.wholes.size() <= kMostClasses) answers.push_back({"`task` classify", "if each is a class"});
    ask(evidence_.log, place_with_most([](const Census& file) { return file.wholes.size(); }), finding,
        answers);
  }

  std::vector<const Volume*> volumes() const {
    std::vector<const Volume*> all;
    for (const Volume& volume : evidence_.volumes) all.push_back(&volume);
    return all;
  }

  bool are_many_classes(std::span<const double> wholes, double background) const {
    const ManyLabels found = examine_many_labels(volumes(), data_, wholes, background, evidence_.inputs);
    return found.doubt.empty() && (must_classify() || !look_like_quantity(found.regions, background));
  }

  void question_classes() const {
    const std::vector<double> wholes = labels();
    const double background = data_.background ? static_cast<double>(*data_.background) : census_.commonest();
    if (wholes.size() > kMostUnlistedClasses) {
      if (!given("data.task") && !are_many_classes(wholes, background))
        question_objects(
            fmt::format("{} {} different whole numbers, from {:.7g} to {:.7g}",
                        evidence_.census.files.size() > 1 ? "it and the other files hold" : "it holds",
                        wholes.size() > kMostClasses ? "too many" : std::to_string(wholes.size()),
                        wholes.front(), wholes.back()));
      if (wholes.size() <= kMostClasses) question_marker(marker_by_value(census_));
      return;
    }
    if (wholes.size() < 3) {
      if (!data_.background) question_marker(marker_by_share(census_));
      return;
    }
    const std::vector<VolumeRegions> regions = find_regions(volumes(), wholes, evidence_.inputs);
    // Beside a 0, another label that covers most of the volume is likelier a marker than the objects'
    // background.
    const bool has_marker = !data_.background && census_.wholes.contains(0) && marker_by_share(census_);
    if (!has_marker && look_like_objects(regions, background))
      question_objects(
          "each of its labels is one piece, and nothing in the input or their places tells them apart");
    question_marker(marker_by_value(census_));
    if (!data_.background) question_marker(marker_by_share(census_));
    question_marker(marker_by_shape(census_, regions));
  }

  Config& config_;
  DataConfig& data_;
  const TargetEvidence& evidence_;
  const Census& census_;
};

}  // namespace

std::optional<std::string> axes_of_samples(const TargetEvidence& evidence, const std::string& axes) {
  const Census& census = evidence.census.all;
  std::string samples = axes;
  std::ranges::replace(samples, 'c', 't');
  if (is_one_hot(census)) return {};
  if (are_few_labels(census) && !are_flags(census) && changes_most_between_channels(census)) return samples;
  // File after file with the same few quantities in and out is a vector field, such as a velocity.
  constexpr int kMostComponents = 4;
  if (census.between > 0 && evidence.channels <= kMostComponents && evidence.census.files.size() > 1)
    return {};
  ask(evidence.log, evidence.census.files.front().first,
      fmt::format("both it and the input have a nameless axis of length {}", evidence.channels),
      std::array{Answer{"`axes` " + samples, "if that holds samples, such as patients or time steps"},
                 Answer{"`axes` " + axes, "if that holds channels"}});
}

void settle_target(Config& config, const TargetEvidence& evidence) {
  TargetReader(config, evidence).settle();
}

}  // namespace ag
