#include "cli/commands.h"
#include "cli/options.h"
#include "cli/results.h"

namespace ag::cli {

void add_inspect(Command& program) {
  struct Options {
    InspectRequest request;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  Command command = program.add_command("inspect", "Show a file's datasets as they would be read",
                                        "inspect data/example/test/rock_4.h5 --dataset label");
  command.path("FILE", options->request.file, "A file of any format, or a folder that is one volume");
  command.text(
      "--dataset", "PATH", [options](const std::string& name) { options->request.dataset = name; },
      "Only this dataset, with statistics of its values");
  add_overrides(command, options->request.overrides);
  add_threads_option(command, options->request.device);
  add_json_flag(command, options->json);
  command.on_run([options](const Session& session) {
    print(session, inspect(options->request, session.context), options->json);
  });
}

}  // namespace ag::cli
