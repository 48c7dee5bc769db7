#include "experiment/sweep_outcome.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "base/error.h"
#include "config/writer.h"
#include "train/run_folder.h"
#include "train/train.h"

namespace ag {
namespace {

constexpr const char* kOutcomeName = "outcome.json";
constexpr const char* kGivenConfigName = "given.toml";

// A run's folder is named after its config and data. Its checkpoint is of other data only if that changed
// while the run began, which no retry would mend.
TrainSummary resume_or_restart(const TrainRequest& request, const Context& context) {
  try {
    return train(request, context, FinalScores::on_all);
  } catch (const ChangedRun&) {
    context.log.note("the data has changed since this run's checkpoint, so that is dropped");
    std::filesystem::remove(RunFolder::checkpoint_path(request.folder));
    return train(request, context, FinalScores::on_all);
  }
}

RunOutcome train_once(const ConfigRequest& config, const std::filesystem::path& folder,
                      const DeviceOptions& device, const Context& context) {
  const TrainRequest request{
      .config = folder / kGivenConfigName, .folder = folder, .device = device, .resume = true};
  try {
    write_text(request.config, format_request(config, folder));
    const TrainSummary summary = resume_or_restart(request, context);
    RunOutcome outcome{.status = RunOutcome::Status::finished, .seconds = summary.seconds};
    for (const Figure& figure : summary.validation.value().figures) {
      if (std::isfinite(figure.value)) outcome.figures[figure.key] = figure.value;
    }
    return outcome;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::bad_alloc&) {
    return {.status = RunOutcome::Status::failed, .error = "out of memory"};
  } catch (const std::exception& error) {
    return {.status = RunOutcome::Status::failed, .error = context.log.spell(error.what())};
  }
}

}  // namespace

std::vector<std::filesystem::path> run_file_names() {
  std::vector<std::filesystem::path> names{kOutcomeName, kGivenConfigName};
  std::ranges::copy(RunFolder::usual_names(), std::back_inserter(names));
  return names;
}

RunOutcome do_run(const SweepPlan& plan, const SweepRun& run, SweepData& data,
                  const std::filesystem::path& folder, const DeviceOptions& device, bool overwrite,
                  const Context& context) {
  if (!data.changed_files().empty()) return {};
  const std::filesystem::path own = folder / run.folder;
  make_output_folder(own);
  Replacement replacement(own, overwrite ? run_file_names() : std::vector<std::filesystem::path>(),
                          context.log, RunFolder::model_path({}));
  std::filesystem::remove(own / kOutcomeName);
  RunOutcome outcome;
  try {
    outcome = train_once(plan.request_of(run), own, device, context);
  } catch (const Interrupted&) {
    replacement.keep_old("the run has not finished");
    throw;
  }
  if (!data.changed_files().empty()) return {};
  const nlohmann::json json{{"finished", outcome.status == RunOutcome::Status::finished},
                            {"validation", outcome.figures},
                            {"seconds", outcome.seconds},
                            {"error", outcome.error}};
  write_text(own / kOutcomeName, json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  if (outcome.status == RunOutcome::Status::finished) replacement.discard_old();
  return outcome;
}

RunOutcome read_outcome(const SweepRun& run, const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / run.folder / kOutcomeName;
  std::ifstream stream(path);
  if (!stream) return {};
  try {
    const nlohmann::json json = nlohmann::json::parse(stream);
    return {json.at("finished").get<bool>() ? RunOutcome::Status::finished : RunOutcome::Status::failed,
            json.at("validation"), json.at("seconds"), json.at("error")};
  } catch (const nlohmann::json::exception&) {
    return {.status = RunOutcome::Status::failed, .error = path.string() + " is damaged"};
  }
}

}  // namespace ag
