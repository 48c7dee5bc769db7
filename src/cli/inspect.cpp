#include "cli/commands.h"
#include "cli/options.h"
#include "cli/results.h"
#include "export/model_card.h"

namespace ag::cli {

void add_inspect(Command& program) {
  struct Options {
    InspectRequest request;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  Command command =
      program.add_command("inspect", "Show a file's datasets as they would be read, or describe a model",
                          "inspect data/example/test/rock_4.h5 --dataset label");
  command.path("FILE", options->request.file,
               "A file of any format, a folder that is one volume, or a model");
  command.text(
      "--dataset", "PATH", [options](const std::string& name) { options->request.dataset = name; },
      "Only this dataset, with statistics of its values");
  add_overrides(command, options->request.overrides);
  add_threads_option(command, options->request.device);
  add_json_flag(command, options->json);
  command.on_run([options](const Session& session) {
    const InspectRequest& request = options->request;
    if (!request.dataset.empty() || !is_model_file(request.file))
      return print(session, inspect(request, session.context), options->json);
    const Model model = open_model(request.file, request.overrides);
    fmt::print("{}", options->json ? as_json(model, inspect({.file = request.file}, session.context))
                                   : card_text(model));
  });
}

}  // namespace ag::cli
