#include "experiment/init.h"

#include <fmt/ranges.h>

#include <map>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/results.h"
#include "config/quoting.h"

namespace ag::cli {

void add_init(Command& program) {
  struct Options {
    InitRequest request;
    std::map<std::string, std::vector<std::string>> named;  // the TOML values of each key that has an option
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  Command command = program.add_command("init", "Write a commented config that fits your files",
                                        "init scans -o config.toml");
  command.words("FILE", options->request.files,
                "Files, folders or globs; or a folder with train/ and val/, or with a dataset.json");
  command.path("-o,--output", options->request.output, "The config to write");
  const auto add_key = [&](const std::string& name, const std::string& form, const std::string& help) {
    command.text(
        "--" + name, form,
        [options, name](const std::string& text) { options->named[name].push_back(toml_string(text)); },
        help);
  };
  add_key("input", "DATASET",
          "The input, such as t1, '{case}_t1' or '*/raw', where its name does not tell; repeatable");
  add_key("target", "DATASET",
          "What to predict, such as facies, '{case}_seg' or a folder of labels; repeatable");
  add_key("mask", "DATASET", "Says which voxels exist; '' for none");
  add_key("task", "TASK", "classify or regress (default: from the target's values)");
  add_key("axes", "ORDER", "The input's axes, such as zyxc or ntyxc");
  add_key("validation", "PATH", "Files to validate on; repeatable (default: val/, else a fifth is held out)");
  add_overrides(command, options->request.overrides);
  add_overwrite_flag(command, options->request.overwrite);
  add_threads_option(command, options->request.device);
  add_json_flag(command, options->json);
  command.on_run([options](const Session& session) {
    InitRequest& request = options->request;
    for (const auto& [name, values] : options->named) {
      request.overrides.push_back(values.size() == 1
                                      ? fmt::format("data.{}={}", name, values.front())
                                      : fmt::format("data.{}=[{}]", name, fmt::join(values, ", ")));
    }
    print(session, init(request, session.context), options->json);
    std::fflush(stdout);
    session.context.log.note(
        fmt::format("\nwrote {}; check it, then pass it to `anisogrid train`", request.output.string()));
  });
}

}  // namespace ag::cli
