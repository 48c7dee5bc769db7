#include "experiment/sweep.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "experiment/sweep_folder.h"
#include "experiment/sweep_tables.h"
#include "train/replacement.h"

namespace ag {
namespace {

// Until a run has steps to save, the process may simply end, and need not wait for the run's data to load.
// One rank of several may not, since the others would be killed before they had saved.
void between_runs(const Context& context) {
  context.stop.set_unsaved_work(context.ranks.size() > 1);
  context.stop.throw_if_requested();
}

// Each rank does its runs by itself, until the data changes.
RunFailures do_unfinished_runs(const SweepPlan& plan, SweepData& data, const SweepRequest& request,
                               const Context& context) {
  std::vector<size_t> left;
  for (size_t i = 0; context.ranks.leads() && i < plan.runs.size(); ++i) {
    if (request.overwrite ||
        read_outcome(plan.runs[i], request.folder).status != RunOutcome::Status::finished)
      left.push_back(i);
  }
  left = context.ranks.all_gather(left).front();
  context.log.note(fmt::format("sweep: {} of {}, {} already finished", count_of(plan.runs.size(), "run"),
                               count_of(plan.settings.size(), "setting"), plan.runs.size() - left.size()));
  RunFailures failures;
  for (size_t i = context.ranks.rank(); i < left.size(); i += context.ranks.size()) {
    between_runs(context);
    const SweepRun& run = plan.runs[left[i]];
    context.log.unmuted().note(fmt::format("\nrun {}/{}: {}, in {}", i + 1, left.size(), plan.describe(run),
                                           (request.folder / run.folder).string()));
    const RunOutcome outcome =
        do_run(plan, run, data, request.folder, request.device, request.overwrite, context.alone());
    if (outcome.status == RunOutcome::Status::pending) break;
    if (outcome.status == RunOutcome::Status::finished) {
      // Where the metric is not defined on the validation data, the other runs would have no score either.
      if (!run.fold && !outcome.figures.contains(plan.metric.key)) break;
      continue;
    }
    context.log.unmuted().note(fmt::format("error: run {} failed: {}", i + 1, outcome.error));
    failures[left[i]] = outcome.error;
  }
  between_runs(context);
  for (RunFailures& of_rank : context.ranks.all_gather(failures)) failures.merge(of_rank);
  return failures;
}

Ranking rank_and_write(const SweepPlan& plan, SweepData& data, const std::filesystem::path& folder,
                       const RunFailures& failures) {
  if (const std::vector<std::string> changed = data.changed_files(); !changed.empty()) {
    for (const char* name : kRankingFiles) std::filesystem::remove(folder / name);
    refuse(
        "the data changed while the sweep ran, so nothing is ranked: {}. The same command goes on with the "
        "new data",
        list_some(changed));
  }
  Ranking ranking = rank_runs(plan, folder, failures);
  write_ranking(ranking, plan);
  return ranking;
}

void require_scores(const Ranking& ranking) {
  if (ranking.count(RunOutcome::Status::finished) == 0 || ranking.settings.front().scored > 0) return;
  refuse(
      "nothing can be ranked by {}, since the validation data has {}; validate on other data, or choose "
      "another sweep.metric",
      ranking.metric.key, ranking.metric.task == Task::classify ? "no foreground" : "a constant target");
}

}  // namespace

Ranking sweep(const SweepRequest& request, Context context) {
  between_runs(context);
  SweepPlan plan = list_runs(request.config, request.overrides);
  // Opening the device here also refuses one that is not there, which would fail every run.
  std::optional<Device> device = open_device(request.device, context);
  const ThreadScope threads(device->threads());
  // A rank opens its later devices by itself, when it cannot ask the others which GPU they have.
  context.machine.gpu_sharers = device->gpu_sharers();
  SweepData data(plan, device->host_memory());
  device.reset();
  plan.name_folders(data.contents());
  if (!context.ranks.leads()) {
    do_unfinished_runs(plan, data, request, context);
    return {};
  }
  const SweepFolder folder(request.folder, plan, data, request.overwrite, context.log);
  for (const std::string& remark : plan.remarks) context.log.note(remark);
  std::vector<std::filesystem::path> replaced;
  if (request.overwrite) replaced.assign(kRankingFiles.begin(), kRankingFiles.end());
  Replacement tables(request.folder, replaced, context.log);
  rank_and_write(plan, data, request.folder,
                 {});  // so that a killed sweep does not leave an earlier one's ranking
  RunFailures failures;
  try {
    failures = do_unfinished_runs(plan, data, request, context);
  } catch (...) {
    tables.keep_old("the sweep has not finished");
    rank_and_write(plan, data, request.folder, {});
    context.log.note("the same command goes on from here");
    throw;
  }
  // If every run has failed, their folders are as they were, and the earlier tables come back too.
  if (!failures.empty() && failures.size() < plan.runs.size()) tables.keep_old("some runs have failed");
  Ranking ranking = rank_and_write(plan, data, request.folder, failures);
  if (failures.empty()) tables.discard_old();
  require_scores(ranking);
  return ranking;
}

}  // namespace ag
