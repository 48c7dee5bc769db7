#include "cli/commands.h"
#include "cli/options.h"
#include "cli/results.h"

namespace ag::cli {

void add_predict(Command& program) {
  struct Options {
    ModelRequest request;
    std::filesystem::path folder;
    bool overwrite = false;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  Command command =
      program.add_command("predict", "Apply a model to files",
                          "predict runs/rock/model.h5 data/example/test -o runs/rock/predictions");
  add_model_options(command, options->request);
  command.path("-o,--output", options->folder, "The folder for each STEM_predictions.h5");
  add_overwrite_flag(command, options->overwrite);
  add_json_flag(command, options->json);
  command.on_run(
      [options] { print(predict(options->request, options->folder, options->overwrite), options->json); });
}

}  // namespace ag::cli
