#include "experiment/sweep_runs.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "config/names.h"
#include "config/writer.h"
#include "data/files.h"

namespace ag {
namespace {

// The first that a task has is its default.
constexpr std::array<SweepMetric, 9> kSweepMetrics{{{"object_f1", Task::classify, true},
                                                    {"mean_dice", Task::classify, true},
                                                    {"mean_iou", Task::classify, true},
                                                    {"accuracy", Task::classify, true},
                                                    {"r2", Task::regress, true},
                                                    {"rmse", Task::regress, false},
                                                    {"mae", Task::regress, false},
                                                    {"relative_l2", Task::regress, false},
                                                    {"mean_relative_l2", Task::regress, false}}};

SweepMetric metric_for(const SweepPlan& plan, const std::string& key) {
  const Task task = plan.settings.front().config.data.task;
  if (std::ranges::any_of(plan.settings,
                          [&](const SweepSetting& other) { return other.config.data.task != task; })) {
    refuse("{}: runs that classify and runs that regress cannot be ranked together", plan.config.string());
  }
  const bool finds_objects = plan.settings.front().config.data.finds_objects();
  std::vector<std::string> choices;
  for (const SweepMetric& metric : std::span(kSweepMetrics).subspan(finds_objects ? 0 : 1)) {
    if (metric.task != task) continue;
    if (key.empty() || key == metric.key) return metric;
    choices.emplace_back(metric.key);
  }
  refuse("{}: sweep.metric must be one of {} to {}, not {}", plan.config.string(), list_some(choices),
         name_of(task), key);
}

std::vector<PathSpec> as_specs(std::span<const std::filesystem::path> files) {
  std::vector<PathSpec> specs;
  for (const std::filesystem::path& file : files) specs.push_back({.text = file.string()});
  return specs;
}

// Paths count from the config's folder, so that a project can be moved and go on.
uint64_t digest_of_config(const ConfigRequest& request, const SweepPlan& plan) {
  return digest_of_text(format_request(request, std::filesystem::absolute(plan.config).parent_path()));
}

// Looks for each set of files once, however many settings use it.
class SweepFileFinder {
 public:
  explicit SweepFileFinder(const SweepPlan& plan) : plan_(plan) {}

  std::shared_ptr<const SweepFiles> files_of(const DataConfig& data) {
    std::vector<std::vector<std::string>> question{
        data.input, data.target, data.validation_target, {data.mask}};
    for (const std::vector<PathSpec>* specs : {&data.train, &data.validation}) {
      question.emplace_back();
      for (const PathSpec& spec : *specs)
        question.back().insert(question.back().end(), {spec.base, spec.text});
    }
    std::shared_ptr<const SweepFiles>& known = found_[question];
    if (!known) known = std::make_shared<const SweepFiles>(find(data));
    return known;
  }

 private:
  SweepFiles find(const DataConfig& data) const {
    SweepFiles files{find_files(data.train, data, "data.train"),
                     find_files(data.validation, data, "data.validation")};
    if (plan_.folds > std::ssize(files.train)) {
      refuse("{}: sweep.folds is {}, but folds are made of whole files, and data.train has {}",
             plan_.config.string(), *plan_.folds, files.train.size());
    }
    files.digest = digest_of_config(
        {{.data = {.train = as_specs(files.train), .validation = as_specs(files.validation)}}}, plan_);
    return files;
  }

  const SweepPlan& plan_;
  std::map<std::vector<std::vector<std::string>>, std::shared_ptr<const SweepFiles>> found_;
};

// All that makes a setting's runs what they are, but for the seed and the fold.
uint64_t identity_of(const SweepSetting& setting, const SweepPlan& plan) {
  Config config = setting.config;
  config.train.seed = 0;
  config.train.checkpoint_every.reset();
  return math::derive_key(digest_of_config({config, setting.given}, plan), setting.files->digest);
}

void add_settings(SweepPlan& plan, const SweepSpace& space) {
  SweepFileFinder finder(plan);
  std::map<std::pair<uint64_t, int64_t>, size_t> seen;
  std::map<std::pair<std::string, std::string>, int> drops;
  for (int i = 0; i < space.combinations; ++i) {
    Combination combination = space.combination(i);
    for (const auto& drop : combination.dropped) ++drops[drop];
    DataConfig& data = combination.config.data;
    if (data.validation.empty() && data.validation_fraction == 0) {
      refuse(
          "{}: runs are ranked by validation; set data.validation, data.validation_fraction or sweep.folds",
          plan.config.string());
    }
    const std::shared_ptr<const SweepFiles> files = finder.files_of(data);
    data.train.clear();
    data.validation.clear();
    SweepSetting setting{combination.values, combination.config, combination.given, files};
    setting.identity = identity_of(setting, plan);
    const auto [place, is_new] =
        seen.try_emplace({setting.identity, setting.config.train.seed}, plan.settings.size());
    if (is_new) plan.settings.push_back(setting);
    // A key that was dropped from one of two equal runs makes no difference to the other either.
    std::vector<std::string>& shown = plan.settings[place->second].values;
    for (size_t k = 0; k < shown.size(); ++k) {
      if (setting.values[k].empty()) shown[k].clear();
    }
  }
  for (const auto& [drop, count] : drops) {
    plan.remarks.push_back(fmt::format("{} is dropped from {} of {}: it has no effect {}", drop.first, count,
                                       count_of(space.combinations, "combination"), drop.second));
  }
  if (const size_t repeated = space.combinations - plan.settings.size(); repeated > 0) {
    plan.remarks.push_back(
        fmt::format("{} left out for being equal to another", count_of(repeated, "combination")));
  }
}

}  // namespace

std::string SweepRun::describe_repeat() const {
  return fmt::format("seed {}{}", seed, fold ? fmt::format(", fold {}", *fold) : "");
}

ConfigRequest SweepPlan::request_of(const SweepRun& run) const {
  const SweepFiles& files = *settings[run.setting].files;
  Config whole = settings[run.setting].config;
  whole.train.seed = run.seed;
  whole.data.validation = as_specs(files.validation);
  if (run.fold) whole.data.validation_fraction = 0;
  // Not the run's seed, so that all runs of a fold are scored on the same files.
  const std::vector<size_t> order = Random{0}.permutation(files.train.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const bool is_held = run.fold && static_cast<int>(order[i] % *folds) == *run.fold;
    (is_held ? whole.data.validation : whole.data.train).push_back({.text = files.train[i].string()});
  }
  return {whole, settings[run.setting].given};
}

std::string SweepPlan::describe(const SweepRun& run) const {
  return fmt::format("{}, {}", describe_values(keys, settings[run.setting].values), run.describe_repeat());
}

void SweepPlan::name_folders(std::span<const uint64_t> contents) {
  for (SweepRun& run : runs) {
    const uint64_t id = math::derive_key(settings[run.setting].identity, contents[run.setting]);
    run.folder = fmt::format("runs/{:012x}-seed{}{}", id >> 16U, run.seed,
                             run.fold ? fmt::format("-fold{}", *run.fold) : "");
  }
}

SweepPlan list_runs(const std::filesystem::path& config, std::span<const std::string> overrides) {
  const SweepSpace space = read_sweep(config, overrides);
  const SweepConfig& sweep = space.sweep;
  SweepPlan plan{.config = config, .keys = space.keys, .given = space.given, .folds = sweep.folds};
  add_settings(plan, space);
  plan.metric = metric_for(plan, sweep.metric);
  const int folds = sweep.folds.value_or(1);
  for (size_t repeat = 0; repeat < std::max<size_t>(sweep.seeds.size(), 1) * folds; ++repeat) {
    for (size_t i = 0; i < plan.settings.size(); ++i) {
      SweepRun run{i, sweep.seeds.empty() ? plan.settings[i].config.train.seed : sweep.seeds[repeat / folds]};
      if (sweep.folds) run.fold = static_cast<int>(repeat % folds);
      plan.runs.push_back(run);
    }
  }
  return plan;
}

}  // namespace ag
