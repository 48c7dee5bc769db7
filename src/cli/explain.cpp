#include "base/limits.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/results.h"

namespace ag::cli {

void add_explain(Command& program) {
  struct Options {
    ExplainRequest request;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  ExplainRequest& request = options->request;
  Command command =
      program.add_command("explain", "Print the model's graph, and the kernels that it compiles into",
                          "explain configs/rock_anisotropic.toml");
  command.path("SOURCE", request.source, "A config, for its training step, or a model, for its prediction");
  add_extent(
      command, "--shape", [&](Extent shape) { request.shape = shape; },
      "The grid (default: a training patch)");
  command.number("--inputs", request.inputs, 1, kMostChannels, "Input channels, for a config without data");
  command.number("--outputs", request.outputs, 1, kMostChannels, "Classes or output channels, likewise");
  add_overrides(command, request.overrides);
  add_json_flag(command, options->json);
  command.on_run([options](const Session& session) {
    print(session, explain(options->request, session.context), options->json);
  });
}

}  // namespace ag::cli
