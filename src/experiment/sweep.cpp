#include "experiment/sweep.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "experiment/sweep_folder.h"
#include "experiment/sweep_tables.h"
#include "train/replacement.h"

namespace ag {
namespace {

// Until a run has steps to save, when train takes the signals over, there is nothing to lose and no reason to
// wait for its data to load.
void exit_on_interrupts() {
  // A rank that simply exited would have the others killed before they had saved.
  if (cluster::size() > 1) catch_interrupts();
  for (const int number : {SIGINT, SIGTERM}) {
    if (cluster::size() == 1) std::signal(number, [](int caught) { _exit(128 + caught); });
  }
  stop_if_interrupted();
}

// Each rank does its runs by itself, until the data changes.
RunFailures do_unfinished_runs(const SweepPlan& plan, SweepData& data, const SweepRequest& request) {
  std::vector<size_t> left;
  for (size_t i = 0; cluster::leads() && i < plan.runs.size(); ++i) {
    if (request.overwrite ||
        read_outcome(plan.runs[i], request.folder).status != RunOutcome::Status::finished)
      left.push_back(i);
  }
  left = cluster::all_gather(left).front();
  note(fmt::format("sweep: {} of {}, {} already finished", count_of(plan.runs.size(), "run"),
                   count_of(plan.settings.size(), "setting"), plan.runs.size() - left.size()));
  RunFailures failures;
  for (size_t i = cluster::rank(); i < left.size(); i += cluster::size()) {
    exit_on_interrupts();
    const cluster::Alone alone;
    const SweepRun& run = plan.runs[left[i]];
    std::optional<Speaking> speaking(std::in_place);
    note(fmt::format("\nrun {}/{}: {}, in {}", i + 1, left.size(), plan.describe(run),
                     (request.folder / run.folder).string()));
    speaking.reset();
    const RunOutcome outcome = do_run(plan, run, data, request.folder, request.device, request.overwrite);
    if (outcome.status == RunOutcome::Status::pending) break;
    if (outcome.status == RunOutcome::Status::finished) {
      // Where the metric is not defined on the validation data, the other runs would have no score either.
      if (!run.fold && !outcome.figures.contains(plan.metric.key)) break;
      continue;
    }
    speaking.emplace();
    note(fmt::format("error: run {} failed: {}", i + 1, outcome.error));
    failures[left[i]] = outcome.error;
  }
  exit_on_interrupts();
  for (RunFailures& of_rank : cluster::all_gather(failures)) failures.merge(of_rank);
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

Ranking sweep(SweepRequest request) {
  exit_on_interrupts();
  SweepPlan plan = list_runs(request.config, request.overrides);
  // Opening the device here also refuses one that is not there, which would fail every run.
  std::optional<Device> device(request.device);
  request.device.gpu_sharers = device->gpu_sharers();
  SweepData data(plan, device->host_memory());
  device.reset();
  plan.name_folders(data.contents());
  if (!cluster::leads()) {
    do_unfinished_runs(plan, data, request);
    return {};
  }
  const SweepFolder folder(request.folder, plan, data, request.overwrite);
  for (const std::string& remark : plan.remarks) note(remark);
  std::vector<std::filesystem::path> replaced;
  if (request.overwrite) replaced.assign(kRankingFiles.begin(), kRankingFiles.end());
  Replacement tables(request.folder, replaced);
  rank_and_write(plan, data, request.folder,
                 {});  // so that a killed sweep does not leave an earlier one's ranking
  RunFailures failures;
  try {
    failures = do_unfinished_runs(plan, data, request);
  } catch (...) {
    tables.keep_old("the sweep has not finished");
    rank_and_write(plan, data, request.folder, {});
    note("the same command goes on from here");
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
