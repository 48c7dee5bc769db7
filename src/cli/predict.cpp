#include "cli/commands.h"
#include "cli/options.h"
#include "cli/profiling.h"
#include "predict/batch.h"

namespace ag::cli {

void add_predict(Command& program) {
  struct Options {
    anisogrid::PredictRequest request;
    ProfileOptions profile;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  anisogrid::PredictRequest& request = options->request;
  Command command =
      program.add_command("predict", "Apply a model to files",
                          "predict runs/rock/model.h5 data/example/test -o runs/rock/predictions");
  add_model_options(command, request);
  command.path("-o,--output", request.folder, "The folder for each STEM_predictions.EXT");
  command.text(
      "--format", "NAME", [&](const std::string& text) { request.format = text; },
      "Another format than each input's, by its name or an extension, such as hdf5 or nii.gz");
  command.flag("--probabilities", request.probabilities,
               "Also write STEM_probabilities.EXT, in a format whose files hold one image");
  command.flag("--labels-only", request.labels_only, "Write no probabilities");
  command.text(
      "--dtype", "TYPE", [&](const std::string& text) { request.dtype = text; },
      "Of the predictions: float32 (default, unless too coarse), float64, float16, or uint8 for "
      "probabilities");
  command.text(
      "--compression", "KIND", [&](const std::string& text) { request.compression = text; },
      "gzip (default), zstd or none, with an optional level as in gzip:6");
  command.optional_path("--measure", request.measure,
                        "Write a CSV file with the volume and place of each class or object");
  add_overwrite_flag(command, request.overwrite);
  command.flag("--skip-existing", request.skip_existing,
               "Leave outputs that this model has made from the same input");
  add_profile_options(command, options->profile);
  add_json_flag(command, options->json);
  command.on_run_on_all_ranks([options](Session& session) {
    start_profile(session, options->profile, options->request.overwrite);
    const anisogrid::PredictResult result = anisogrid::predict(options->request, session.caller);
    print(session, *result.details, finish_profile(session, options->profile, options->request.device),
          options->json);
    require_success(result.details->files);
  });
}

}  // namespace ag::cli
