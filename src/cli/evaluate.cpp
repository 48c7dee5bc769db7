#include "cli/commands.h"
#include "cli/options.h"
#include "cli/results.h"

namespace ag::cli {

void add_evaluate(Command& program) {
  struct Options {
    ModelRequest request;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  Command command = program.add_command("evaluate", "Score a model on files with targets",
                                        "evaluate runs/rock/model.h5 data/example/test");
  add_model_options(command, options->request);
  add_json_flag(command, options->json);
  command.on_run([options] { print(evaluate(options->request), options->json); });
}

}  // namespace ag::cli
