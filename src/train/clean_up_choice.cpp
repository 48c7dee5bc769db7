#include "train/clean_up_choice.h"

#include <mutex>
#include <set>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "config/writer.h"
#include "data/labels.h"
#include "render/table.h"
#include "train/share_out.h"
#include "train/training_survey.h"

namespace ag {
namespace {

// The shares that are tried, from the mildest, and how many labelled files it takes to trust each. The fewer
// there are, the likelier it is that a new scan has a second true object that none of them showed.
struct TriedShare {
  double share;
  size_t least_files;
};
constexpr std::array<TriedShare, 5> kTriedShares{{{0.02, 1}, {0.1, 3}, {0.25, 8}, {0.5, 15}, {1, 30}}};

bool chooses_clean_up(const Config& config) {
  if (config.head() != Head::softmax || config.data.finds_objects()) return false;
  return config.clean_up ? config.clean_up->automatic : config.model.architecture != Architecture::gcn;
}

int64_t voxels_in(std::span<const Volume> volumes) {
  int64_t voxels = 0;
  for (const Volume& volume : volumes) voxels += volume.file_voxels();
  return voxels;
}

// The whole volumes whose labels show what components the classes truly have: as many as are quick to read.
// Sparse labels show only where someone drew.
std::vector<const Volume*> witnesses_in(const TrainingSet& set) {
  std::vector<const Volume*> dense;
  for (const std::vector<Volume>* volumes : {&set.train, &set.all_validation()}) {
    for (const Volume& volume : *volumes) {
      if (!label_coverage(volume.survey).is_sparse()) dense.push_back(&volume);
    }
  }
  int64_t budget = std::max(int64_t{1} << 26U, 4 * voxels_in(set.validation));
  std::vector<const Volume*> chosen;
  for (const size_t i : Random{0}.permutation(dense.size())) {
    if (dense[i]->file_voxels() > budget) continue;
    budget -= dense[i]->file_voxels();
    chosen.push_back(dense[i]);
  }
  return chosen;
}

std::vector<PackedRuns> true_labels_of(const Volume& volume, const DataConfig& data) {
  std::mutex mutex;
  std::vector<PackedRuns> tiles;
  const Pieces pieces(volume, Precision::float32);
  parallel_for(pieces.groups(), [&](int64_t group) {
    pieces.read(group, Parts::target, [&](const Box& box, Block& block) {
      if (block.labels != data.classes) use_classes(block, data.classes, volume.target_place);
      const auto background = static_cast<int16_t>(data.background_index());
      PackedRuns tile(find_runs(as_labels(block.target.values, background), box, background), box);
      const std::scoped_lock lock(mutex);
      tiles.push_back(std::move(tile));
    });
  });
  return tiles;
}

// What the true labels allow, by class index and then for the foreground as a whole. For each, a volume gives
// the number of tried shares that spare its objects, or kNoEvidence if it has none.
constexpr int kNoEvidence = -1;

std::vector<int> shares_that_spare(const Volume& volume, const Model& model) {
  // A true object in a new scan may be this much smaller than any here.
  constexpr double kMargin = 4;
  // What lies apart from the rest of its class, up to this share of that, is a slip of the brush.
  constexpr double kSpecks = 0.01;
  const size_t classes = model.outputs;
  const ClassComponents components(true_labels_of(volume, model.config->data),
                                   volume.file_grid(model.config->model.periodic()), kMostComponentBytes);
  const auto voxels_of = [&](const std::vector<bool>& chosen) {
    std::vector<double> voxels(classes);
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (chosen[i]) voxels[components.list()[i].label] += static_cast<double>(components.list()[i].voxels);
    }
    return voxels;
  };
  const std::vector<double> all = voxels_of(std::vector(components.list().size(), true));
  std::vector<int> sparing(classes + 1);
  for (const TriedShare& tried : kTriedShares) {
    const double share = std::min(kMargin * tried.share, 1.0);
    const std::vector<double> alone = voxels_of(components.dropped_by({0, std::vector(classes, share)}));
    const std::vector<double> joint = voxels_of(components.dropped_by({share, std::vector(classes, 0.0)}));
    bool spares_all = true;
    for (size_t c = 0; c < classes; ++c) {
      sparing[c] += alone[c] <= kSpecks * all[c] ? 1 : 0;
      spares_all = spares_all && joint[c] <= kSpecks * all[c];
    }
    sparing[classes] += spares_all ? 1 : 0;
  }
  for (size_t c = 0; c < classes; ++c) sparing[c] = all[c] > 0 ? sparing[c] : kNoEvidence;
  if (components.list().empty()) sparing[classes] = kNoEvidence;
  return sparing;
}

// Parts are the classes by index, and then the foreground as a whole.
class CleanUpChooser {
 public:
  CleanUpChooser(const TrainingSet& set, const ValidationLabels& validation, const Ranks& ranks)
      : set_(set),
        validation_(validation),
        ranks_(ranks),
        classes_(set.model.outputs),
        rule_{0, std::vector<double>(classes_)} {}

  CleanUp choose() {
    rule_.foreground = best_shares({classes_}).front();
    std::vector<int> foreground;
    for (int c = 0; c < classes_; ++c) {
      if (c != set_.model.config->data.background_index()) foreground.push_back(c);
    }
    const std::vector<double> shares = best_shares(foreground);
    CleanUp chosen{.foreground = rule_.foreground};
    for (size_t i = 0; i < shares.size(); ++i) {
      if (shares[i] > 0) chosen.classes[set_.model.config->data.classes[foreground[i]]] = shares[i];
    }
    return chosen;
  }

  // Whether any rule gained on validation, so that the true labels were asked.
  bool has_asked_labels() const { return !allowed_.empty(); }
  size_t witnesses() const { return witnesses_; }

 private:
  using Dice = std::vector<std::vector<double>>;  // by volume and part

  Dice dice_with(const ComponentRule& rule) const {
    const Evaluation evaluation = validation_.score(rule);
    Dice dice(evaluation.volumes());
    for (size_t v = 0; v < dice.size(); ++v) {
      const Scores scores = evaluation.volume(v);
      for (const PartScores& part : scores.parts) dice[v].push_back(figure(part.figures, "dice"));
      dice[v].push_back(figure(scores.figures, "mean_dice"));
    }
    return dice;
  }

  // The mean gain in Dice, or 0 if that is negligible or the volumes that lose take back much of it.
  static double clear_gain(const Dice& before, const Dice& after, int part) {
    constexpr double kLeastGain = 1e-3;
    double gains = 0;
    double losses = 0;
    double volumes = 0;
    for (size_t v = 0; v < before.size(); ++v) {
      const double change = after[v][part] - before[v][part];
      if (std::isnan(change)) continue;
      (change > 0 ? gains : losses) += std::abs(change);
      ++volumes;
    }
    return gains > 4 * losses && gains - losses >= kLeastGain * volumes ? (gains - losses) / volumes : 0;
  }

  // For each part, the mildest share with the most gain over rule_. A class's rule changes no other's Dice,
  // so all classes are tried at once.
  std::vector<double> best_shares(const std::vector<int>& parts) {
    // One or two false components may be chance.
    constexpr int kLeastFalseComponents = 3;
    const Dice before = dice_with(rule_);
    std::vector<double> shares(parts.size());
    std::vector<double> best(parts.size());
    for (int tried = 0; tried < std::ssize(kTriedShares); ++tried) {
      ComponentRule rule = rule_;
      for (const int part : parts)
        (part == classes_ ? rule.foreground : rule.classes[part]) = kTriedShares.at(tried).share;
      const Dice after = dice_with(rule);
      std::vector<int> wrong = validation_.false_components(rule, rule_);
      wrong.push_back(std::accumulate(wrong.begin(), wrong.end(), 0));
      for (size_t i = 0; i < parts.size(); ++i) {
        const double gain = clear_gain(before, after, parts[i]);
        if (gain <= best[i] || wrong[parts[i]] < kLeastFalseComponents || tried >= allowed()[parts[i]])
          continue;
        best[i] = gain;
        shares[i] = kTriedShares.at(tried).share;
      }
    }
    return shares;
  }

  // For each part, how many of the tried shares the true labels allow.
  const std::vector<int>& allowed() {
    if (has_asked_labels()) return allowed_;
    const std::vector<const Volume*> volumes = witnesses_in(set_);
    witnesses_ = volumes.size();
    const std::vector<std::vector<int>> sparing = share_out(ranks_, volumes.size(), [&](size_t i) {
      try {
        return shares_that_spare(*volumes[i], set_.model);
      } catch (const TooManyComponents&) {
        return std::vector<int>(classes_ + 1);  // such labels allow no rule
      }
    });
    const DataConfig& data = set_.model.config->data;
    const std::map<int64_t, double> trained = label_counts(set_.train);
    // The foreground's rule drops objects of any class, so it has only as much evidence as the rarest.
    size_t least_evidence = volumes.size();
    for (int part = 0; part <= classes_; ++part) {
      int& count = allowed_.emplace_back(kTriedShares.size());
      std::set<std::filesystem::path> files;
      for (size_t i = 0; i < volumes.size(); ++i) {
        if (sparing[i][part] == kNoEvidence) continue;
        count = std::min(count, sparing[i][part]);
        files.insert(volumes[i]->file);
      }
      const bool is_class = part < classes_;
      if (is_class && part != data.background_index() && trained.contains(data.classes[part]))
        least_evidence = std::min(least_evidence, files.size());
      const size_t evidence = is_class ? files.size() : std::min(files.size(), least_evidence);
      while (count > 0 && evidence < kTriedShares.at(count - 1).least_files) --count;
    }
    return allowed_;
  }

  const TrainingSet& set_;
  const ValidationLabels& validation_;
  Ranks ranks_;
  int classes_;
  ComponentRule rule_;
  std::vector<int> allowed_;
  size_t witnesses_ = 0;
};

std::string describe_rule(const Config& config) {
  const std::vector<ConfigLine> lines = lines_of(config, ".");
  return fmt::format("predict.clean_up = {} drops components under these shares of the largest",
                     std::ranges::find(lines, "predict.clean_up", &ConfigLine::key)->value);
}

}  // namespace

bool scores_clean_up(const TrainingSet& set) {
  const Config& config = set.model.config;
  const bool is_given = component_rule_of(config).drops_any();
  return !set.validation.empty() && (is_given || chooses_clean_up(config));
}

double clean_up_seconds(const TrainingSet& set) {
  constexpr double kVoxelsPerSecond = 2e8;
  if (!scores_clean_up(set)) return 0;
  int64_t voxels = voxels_in(set.validation);
  for (const Volume* volume : witnesses_in(set)) voxels += volume->file_voxels();
  return static_cast<double>(voxels) / kVoxelsPerSecond;
}

std::optional<Scores> settle_clean_up(Model& model, const TrainingSet& set, PredictedLabels predicted,
                                      const Context& context) {
  if (!scores_clean_up(set)) return {};
  const auto say = [&](const std::string& words) { context.log.note("clean-up: " + words); };
  const bool chooses = chooses_clean_up(model.config);
  std::optional<ValidationLabels> validation;
  try {
    validation.emplace(model, set.validation, std::move(predicted));
  } catch (const TooManyComponents&) {
    validation.reset();
  }
  if (std::ranges::min(context.ranks.all_gather(validation ? 1 : 0)) == 0) {
    say(fmt::format("{}, since the validation predictions have too many components",
                    chooses ? "none" : "not in the validation scores"));
    return {};
  }
  std::string reason;
  if (chooses) {
    CleanUpChooser chooser(set, *validation, context.ranks);
    const CleanUp chosen = chooser.choose();
    if (!chosen.drops_any()) {
      say(!chooser.has_asked_labels() ? "none, since dropping small components gains nothing on validation"
          : chooser.witnesses() == 0
              ? "none, since no volume with dense labels was small enough to check it against"
              : "none, since the labels do not rule out true components as small as the false ones");
      return {};
    }
    model.config = model.config.with([&](Config& config) { config.clean_up = chosen; });
    reason = fmt::format(", and it spares the true objects in {}", count_of(chooser.witnesses(), "volume"));
  }
  const auto dice_of = [](const Scores& scores) { return format_score(figure(scores.figures, "mean_dice")); };
  const Scores cleaned = validation->score(component_rule_of(model.config)).overall();
  const Scores raw = validation->score({0, std::vector<double>(model.outputs)}).overall();
  say(fmt::format("{}; validation mean Dice goes from {} to {}{}", describe_rule(model.config), dice_of(raw),
                  dice_of(cleaned), reason));
  return cleaned;
}

}  // namespace ag
