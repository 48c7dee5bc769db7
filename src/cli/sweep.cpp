#include "experiment/sweep.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/results.h"

namespace ag::cli {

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
  command.on_run_on_all_ranks([options](const Session& session) {
    const Ranking ranking = sweep(options->request, session.context);
    print(session, ranking, options->json);
    if (const size_t failed = ranking.count(RunOutcome::Status::failed); failed > 0) {
      throw std::runtime_error(count_of(failed, "run") + " failed; the same command tries again");
    }
  });
}

}  // namespace ag::cli
