#include <charconv>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/profiling.h"
#include "predict/batch.h"

namespace ag::cli {
namespace {

io::Number parse_number(const std::string& text) {
  for (const io::Number number :
       {io::Number::float64, io::Number::float32, io::Number::float16, io::Number::uint8}) {
    if (text == io::kNumberNames.at(static_cast<size_t>(number))) return number;
  }
  refuse("--dtype {}: expected float64, float32, float16 or uint8", text);
}

io::Compression parse_compression(const std::string& text) {
  if (text == "none") return {.level = 0};
  const std::string name = text.substr(0, text.find(':'));
  io::Compression compression{.codec = name == "zstd" ? io::Filter::zstd : io::Filter::gzip};
  // from_chars leaves the level as it is if there are no digits, or too many.
  if (name != text) compression.level = 0;
  const char* end = text.data() + text.size();
  const bool parsed =
      name == text || std::from_chars(text.data() + name.size() + 1, end, compression.level).ptr == end;
  if ((name != "gzip" && name != "zstd") || !parsed || compression.level < 1 ||
      compression.level > (name == "zstd" ? 19 : 9)) {
    refuse("--compression {}: expected none, gzip, zstd, gzip:1 to gzip:9, or zstd:1 to zstd:19", text);
  }
  return compression;
}

}  // namespace

void add_predict(Command& program) {
  struct Options {
    PredictRequest request;
    ProfileOptions profile;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  PredictRequest& request = options->request;
  Command command =
      program.add_command("predict", "Apply a model to files",
                          "predict runs/rock/model.h5 data/example/test -o runs/rock/predictions");
  add_model_options(command, request);
  command.path("-o,--output", request.folder, "The folder for each STEM_predictions.h5");
  command.flag("--labels-only", request.format.labels_only, "Write no probabilities");
  command.text(
      "--dtype", "TYPE", [&](const std::string& text) { request.format.number = parse_number(text); },
      "Of the predictions: float32 (default, unless too coarse), float64, float16, or uint8 for "
      "probabilities");
  command.text(
      "--compression", "KIND",
      [&](const std::string& text) { request.format.compression = parse_compression(text); },
      "gzip (default), zstd or none, with an optional level as in gzip:6");
  add_overwrite_flag(command, request.overwrite);
  command.flag("--skip-existing", request.skip_existing,
               "Leave outputs that this model has made from the same input");
  add_profile_options(command, options->profile);
  add_json_flag(command, options->json);
  command.on_run_on_all_ranks([options] {
    start_profile(options->profile, options->request.overwrite);
    const PredictedFiles batch = predict(options->request);
    print(batch, finish_profile(options->profile, options->request.device), options->json);
    require_success(batch.files);
  });
}

}  // namespace ag::cli
