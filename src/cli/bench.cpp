#include "base/limits.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/profiling.h"

namespace ag::cli {

void add_bench(Command& program) {
  struct Options {
    BenchRequest request;
    ProfileOptions profile;
    bool overwrite = false;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  BenchRequest& request = options->request;
  Command command =
      program.add_command("bench", "Time a config's model on random data",
                          "bench configs/rock_anisotropic.toml --shape 128,128,128 --inputs 1 --outputs 3");
  command.path("CONFIG", request.config, "A TOML config, which needs no [data]");
  add_extent(
      command, "--shape", [&](Extent shape) { request.shape = shape; }, "The grid (default: 100,215,40)");
  command.number("--inputs", request.inputs, 1, kMostChannels, "Input channels (default: 4)");
  command.number("--outputs", request.outputs, 1, kMostChannels, "Classes or output channels (default: 4)");
  command.number("--seconds", request.seconds, 0, 3600, "How long to repeat each timing (default: 1)");
  command.flag("--masked", request.masked, "Leave a random fifth of the voxels out of the mask");
  command.flag("--roofs", request.measures_roofs,
               "Also measure the most FLOPs and bytes a second that the device can do");
  command.flag("--tune", request.tunes,
               "Also time tile sizes and orders, and print the config lines of the best");
  add_overrides(command, request.overrides);
  add_device_options(command, request.device);
  add_profile_options(command, options->profile);
  add_overwrite_flag(command, options->overwrite);
  add_json_flag(command, options->json);
  command.on_run([options](Session& session) {
    start_profile(session, options->profile, options->overwrite, options->request.config);
    const BenchResult result = bench(options->request, session.context);
    print(session, result, finish_profile(session, options->profile, options->request.device), options->json);
  });
}

}  // namespace ag::cli
