#include <fmt/format.h>

#include "base/atomic_file.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "data/layered_rock.h"
#include "data/stirred_tracer.h"
#include "kernels/math/random.h"

namespace ag::cli {
namespace {

struct ExampleConfig {
  std::string_view example;
  const char* name;
  const char* text;
};

// Those in configs/, as cmake/Examples.cmake rewrites them.
constexpr ExampleConfig kExampleConfigs[] = {
#include "configs.inc"
};

struct Example {
  std::string_view name;
  Extent shape;
  std::array<int, 3> files;  // to train, to validate and to test on
  void (*write)(const std::filesystem::path& file, const Extent& shape, uint64_t seed);
};

void write_flow(const std::filesystem::path& file, const Extent& shape, uint64_t seed) {
  write_stirred_tracer(file, shape[0], shape[1], shape[2], seed);
}

constexpr std::array kExamples{Example{"rock", {100, 215, 40}, {3, 1, 1}, write_layered_rock},
                               Example{"flow", {41, 48, 48}, {20, 2, 2}, write_flow}};

const Example& example_named(const std::string& name) {
  for (const Example& example : kExamples) {
    if (example.name == name) return example;
  }
  refuse("--example {}: it must be rock or flow", name);
}

}  // namespace

void add_generate(Command& program) {
  struct Options {
    std::filesystem::path folder;
    std::string example = "rock";
    std::optional<Extent> shape;
    int seed = 0;
    bool overwrite = false;
  };
  const auto options = std::make_shared<Options>();
  Command command =
      program.add_command("generate", "Write example data, of layered rock or of a flow, and configs for it",
                          "generate -o data/example");
  command.path("-o,--output", options->folder, "The folder for train/, validation/, test/ and the configs");
  command.text(
      "--example", "NAME", [options](const std::string& name) { options->example = name; },
      "rock, to segment, or flow, to forecast (default: rock)");
  add_extent(
      command, "--shape", [options](Extent shape) { options->shape = shape; },
      "Of each volume (default: 100,215,40); of a flow, its steps, rows and columns (default: 41,48,48)");
  command.number("--seed", options->seed, 0, INT32_MAX, "Chooses all that is random in it (default: 0)");
  add_overwrite_flag(command, options->overwrite);
  command.on_run([options](const Session& /*session*/) {
    const Example& example = example_named(options->example);
    std::vector<std::filesystem::path> files;
    for (size_t s = 0; const char* split : {"train", "validation", "test"}) {
      for (int left = example.files.at(s++); left > 0; --left) {
        files.push_back(options->folder / split / fmt::format("{}_{}.h5", example.name, files.size()));
        if (!options->overwrite) require_absent(files.back());
      }
    }
    for (const ExampleConfig& config : kExampleConfigs) {
      if (config.example == example.name && !options->overwrite)
        require_absent(options->folder / config.name);
    }
    for (size_t i = 0; i < files.size(); ++i) {
      make_output_folder(files[i].parent_path());
      example.write(files[i], options->shape.value_or(example.shape), math::derive_key(options->seed, i));
      fmt::print("{}\n", files[i].string());
    }
    for (const ExampleConfig& config : kExampleConfigs) {
      if (config.example != example.name) continue;
      write_text(options->folder / config.name, config.text);
      fmt::print("{}\n", (options->folder / config.name).string());
    }
  });
}

}  // namespace ag::cli
