#include "cli/commands.h"
#include "cli/options.h"
#include "cli/results.h"
#include "predict/batch.h"

namespace ag::cli {

void add_evaluate(Command& program) {
  struct Options {
    EvaluateRequest request;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  Command command = program.add_command("evaluate", "Score a model on files with targets",
                                        "evaluate runs/rock/model.h5 data/example/test");
  add_model_options(command, options->request);
  command.optional_path("--csv", options->request.table, "Also write each volume's figures to this file");
  command.optional_path("--report", options->request.report, "Also write an HTML page, worst files first");
  add_overwrite_flag(command, options->request.overwrite);
  add_json_flag(command, options->json);
  command.on_run_on_all_ranks([options](const Session& session) {
    const anisogrid::EvaluateResult result = anisogrid::evaluate(options->request, session.caller);
    print(session, *result.details, options->json);
    require_success(result.details->files);
  });
}

}  // namespace ag::cli
