#include "experiment/sweep.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cluster/cluster.h"
#include "experiment/sweep_tables.h"

namespace ag::cli {
namespace {

std::string ranking_as_text(const Ranking& ranking) {
  std::string text = format_table(ranking_rows(ranking));
  for (const RankedSetting& setting : ranking.settings) {
    for (const auto& [run, outcome, score] : setting.runs) {
      if (outcome.status != RunOutcome::Status::failed) continue;
      text += fmt::format("failed: {}, {}: {}\n", describe_values(ranking.keys, setting.values),
                          run.describe_repeat(), outcome.error);
    }
  }
  return text + fmt::format("page: {}\n", (ranking.folder / kRankingFiles.front()).string());
}

std::string ranking_as_json(const Ranking& ranking) {
  using Json = nlohmann::ordered_json;
  Json json{{"metric", ranking.metric.key},
            {"finished", ranking.count(RunOutcome::Status::finished)},
            {"failed", ranking.count(RunOutcome::Status::failed)}};
  for (const RankedSetting& setting : ranking.settings) {
    Json row{{"values", Json::object()},
             {"mean", setting.mean},
             {"deviation", setting.deviation},
             {"min", setting.low},
             {"max", setting.high}};
    for (size_t i = 0; i < ranking.keys.size(); ++i) {
      row["values"][ranking.keys[i]] = setting.values[i].empty() ? Json() : Json::parse(setting.values[i]);
    }
    for (const auto& [run, outcome, score] : setting.runs) {
      row["runs"].push_back({{"folder", (ranking.folder / run.folder).string()},
                             {"seed", run.seed},
                             {"fold", run.fold ? Json(*run.fold) : Json()},
                             {"status", status_name(outcome.status)},
                             {"score", score},
                             {"error", outcome.error.empty() ? Json() : Json(outcome.error)}});
    }
    json["ranking"].push_back(row);
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

void add_sweep(Command& program) {
  struct Options {
    SweepRequest request;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  Command command = program.add_command("sweep", "Train and rank the experiments under a config's [sweep]",
                                        "sweep configs/rock_weights_sweep.toml -o runs/weights");
  command.path("CONFIG", options->request.config, "A TOML config with [sweep]");
  command.path("-o,--output", options->request.folder,
               "The folder for the runs and their ranking; a sweep that is there goes on");
  command.flag("--overwrite", options->request.overwrite, "Do finished runs again");
  add_overrides(command, options->request.overrides);
  add_device_options(command, options->request.device);
  add_json_flag(command, options->json);
  command.on_run_on_all_ranks([options] {
    const Ranking ranking = sweep(options->request);
    if (!cluster::leads()) return;
    fmt::print("{}", options->json ? ranking_as_json(ranking) : ranking_as_text(ranking));
    if (const size_t failed = ranking.count(RunOutcome::Status::failed); failed > 0) {
      throw std::runtime_error(count_of(failed, "run") + " failed; the same command tries again");
    }
  });
}

}  // namespace ag::cli
