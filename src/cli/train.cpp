#include "cli/commands.h"
#include "cli/options.h"
#include "cli/results.h"

namespace ag::cli {

void add_train(Command& program) {
  struct Options {
    TrainRequest request;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  Command command = program.add_command(
      "train", "Train a model", "train configs/rock_anisotropic.toml -o runs/rock --set train.steps=500");
  command.path("CONFIG", options->request.config, "A TOML config");
  command.path("-o,--output", options->request.folder,
               "The folder for the model, the resolved config and the metrics");
  add_overwrite_flag(command, options->request.overwrite);
  add_overrides(command, options->request.overrides);
  add_device_options(command, options->request.device);
  add_json_flag(command, options->json);
  command.on_run([options] { print(train(options->request), options->json); });
}

}  // namespace ag::cli
