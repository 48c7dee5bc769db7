#include "cli/commands.h"
#include "cli/options.h"
#include "cli/results.h"
#include "kernels/cuda/cuda_backend.h"

namespace ag::cli {

void add_selftest(Command& program) {
  struct Options {
    DeviceOptions device;
    int seed = 0;
    int rounds = 2;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  Command command =
      program.add_command("selftest", "Check every back end on this machine against the float64 reference",
                          "selftest --rounds 10 --seed 7");
  command.number("--seed", options->seed, 0, INT32_MAX,
                 "Chooses the random shapes, widths and data (default: 0)");
  command.number("--rounds", options->rounds, 1, 10000, "Cases for each kind of layer (default: 2)");
  add_device_options(command, options->device);
  add_json_flag(command, options->json);
  command.on_run([options](const Session& session) {
    auto verdicts =
        selftest::run_suite(all_backends(options->device, session.context.machine, session.context.log),
                            selftest::case_table(options->seed, options->rounds));
    if (const cuda::Census census = cuda::find_devices();
        options->device.device == "auto" && census.devices == 0) {
      verdicts.push_back({.device = "cuda", .skipped = census.why_none});
    }
    print(session, verdicts, options->json);
    for (const selftest::Verdict& verdict : verdicts) {
      if (!verdict.failures.empty()) {
        throw std::runtime_error(verdict.device + " does not match the reference");
      }
    }
  });
}

}  // namespace ag::cli
