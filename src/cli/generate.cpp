#include <fmt/format.h>

#include "base/atomic_file.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "data/layered_rock.h"
#include "kernels/math/random.h"

namespace ag::cli {
namespace {

struct ExampleConfig {
  const char* name;
  const char* text;
};

// Those in configs/, as cmake/Examples.cmake rewrites them.
constexpr ExampleConfig kExampleConfigs[] = {
#include "configs.inc"
};

}  // namespace

void add_generate(Command& program) {
  struct Options {
    std::filesystem::path folder;
    Extent shape{100, 215, 40};
    int seed = 0;
    bool overwrite = false;
  };
  const auto options = std::make_shared<Options>();
  Command command =
      program.add_command("generate", "Write the example volumes of layered rock, and configs for them",
                          "generate -o data/example");
  command.path("-o,--output", options->folder, "The folder for train/, validation/, test/ and the configs");
  add_extent(
      command, "--shape", [options](Extent shape) { options->shape = shape; },
      "Of each volume (default: 100,215,40)");
  command.number("--seed", options->seed, 0, INT32_MAX, "Chooses the rock and the noise (default: 0)");
  add_overwrite_flag(command, options->overwrite);
  command.on_run([options](const Session& /*session*/) {
    std::vector<std::filesystem::path> files;
    for (const char* split : {"train", "train", "train", "validation", "test"}) {
      files.push_back(options->folder / split / fmt::format("rock_{}.h5", files.size()));
      if (!options->overwrite) require_absent(files.back());
    }
    for (const ExampleConfig& config : kExampleConfigs) {
      if (!options->overwrite) require_absent(options->folder / config.name);
    }
    for (size_t i = 0; i < files.size(); ++i) {
      make_output_folder(files[i].parent_path());
      write_layered_rock(files[i], options->shape, math::derive_key(options->seed, i));
      fmt::print("{}\n", files[i].string());
    }
    for (const ExampleConfig& config : kExampleConfigs) {
      write_text(options->folder / config.name, config.text);
      fmt::print("{}\n", (options->folder / config.name).string());
    }
  });
}

}  // namespace ag::cli
