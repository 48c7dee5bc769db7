#include "experiment/sweep.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "base/text.h"
#include "cluster/cluster.h"
#include "engine/interrupt.h"
#include "experiment/sweep_folder.h"
#include "experiment/sweep_tables.h"
#include "report/progress.h"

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

// Each rank does its runs by itself.
void do_unfinished_runs(const SweepPlan& plan, const SweepRequest& request) {
  std::vector<size_t> left;
  for (size_t i = 0; cluster::leads() && i < plan.runs.size(); ++i) {
    if (read_outcome(plan.runs[i], request.folder).status != RunOutcome::Status::finished) left.push_back(i);
  }
  left = cluster::all_gather(left).front();
  note(fmt::format("sweep: {} of {}, {} already finished", count_of(plan.runs.size(), "run"),
                   count_of(plan.settings.size(), "setting"), plan.runs.size() - left.size()));
  for (size_t i = cluster::rank(); i < left.size(); i += cluster::size()) {
    exit_on_interrupts();
    const cluster::Alone alone;
    const SweepRun& run = plan.runs[left[i]];
    std::optional<Speaking> speaking(std::in_place);
    note(fmt::format("\nrun {}/{}: {}, in {}", i + 1, left.size(), plan.describe(run),
                     (request.folder / run.folder).string()));
    speaking.reset();
    const RunOutcome outcome = do_run(plan, run, request.folder, request.device);
    speaking.emplace();
    if (outcome.status == RunOutcome::Status::failed)
      note(fmt::format("error: run {} failed: {}", i + 1, outcome.error));
  }
  exit_on_interrupts();
  cluster::wait_for_all();
}

}  // namespace

Ranking sweep(SweepRequest request) {
  exit_on_interrupts();
  const SweepPlan plan = list_runs(request.config, request.overrides);
  // Opening the device here also refuses one that is not there, which would fail every run.
  request.device.gpu_sharers = Device(request.device).gpu_sharers();
  if (!cluster::leads()) {
    do_unfinished_runs(plan, request);
    return {};
  }
  check_runs(plan);
  const SweepFolder folder(request.folder, plan, request.overwrite);
  for (const std::string& remark : plan.remarks) note(remark);
  const auto rank = [&] {
    Ranking ranking = rank_runs(plan, request.folder);
    write_ranking(ranking, plan);
    return ranking;
  };
  rank();  // so that a killed sweep does not leave an earlier one's ranking
  try {
    do_unfinished_runs(plan, request);
  } catch (...) {
    rank();
    note("the same command goes on from here");
    throw;
  }
  return rank();
}

}  // namespace ag
