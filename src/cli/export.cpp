#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/options.h"

namespace ag::cli {

void add_export(Command& program) {
  struct Options {
    anisogrid::ExportRequest request;
    bool leaves_out_normalization = false;
  };
  const auto options = std::make_shared<Options>();
  anisogrid::ExportRequest& request = options->request;
  Command command =
      program.add_command("export", "Write a model as ONNX", "export runs/rock/model.h5 -o rock.onnx");
  command.path("MODEL", request.model.path, "A trained model");
  command.path("-o,--output", request.output, "The .onnx file");
  command.flag("--no-normalization", options->leaves_out_normalization,
               "Take inputs that are normalised already");
  add_overrides(command, request.overrides);
  add_overwrite_flag(command, request.overwrite);
  command.on_run([options](const Session& session) {
    options->request.normalize = !options->leaves_out_normalization;
    anisogrid::export_onnx(options->request, session.caller);
    fmt::print("{}\n", options->request.output.string());
  });
}

}  // namespace ag::cli
