#include "cli/commands.h"
#include "cli/options.h"
#include "cli/profiling.h"

namespace ag::cli {

void add_train(Command& program) {
  struct Options {
    TrainRequest request;
    ProfileOptions profile;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  Command command = program.add_command(
      "train", "Train a model", "train configs/rock_anisotropic.toml -o runs/rock --set train.steps=500");
  command.path("CONFIG", options->request.config, "A TOML config");
  command.path("-o,--output", options->request.folder,
               "The folder for the model, its checkpoint, metrics and report");
  command.flag("--resume", options->request.resume, "Go on from the folder's checkpoint, if it has one");
  add_overwrite_flag(command, options->request.overwrite);
  add_overrides(command, options->request.overrides);
  add_device_options(command, options->request.device);
  add_profile_options(command, options->profile);
  add_json_flag(command, options->json);
  command.on_run_on_all_ranks([options](Session& session) {
    start_profile(session, options->profile, options->request.overwrite, options->request.config);
    const anisogrid::TrainResult result = anisogrid::train(options->request, session.caller);
    print(session, *result.details, finish_profile(session, options->profile, options->request.device),
          options->json);
  });
}

}  // namespace ag::cli
