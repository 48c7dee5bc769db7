#include "cli/command.h"

#include <CLI/CLI.hpp>

#include "base/atomic_file.h"
#include "base/error.h"

namespace ag::cli {
namespace {

CLI::Option* add_path(CLI::App& app, const std::string& name, std::filesystem::path& value,
                      const std::string& help) {
  const auto take = [&value, name](const std::string& text) {
    if (text.empty()) refuse("{} needs a path", name);
    value = without_detours(text);
  };
  return app.add_option_function<std::string>(name, take, help)->type_name("PATH");
}

}  // namespace

Command Command::add_command(const std::string& name, const std::string& help, const std::string& example) {
  return {*app_.add_subcommand(name, help)->footer("Example:\n  anisogrid " + example), session_};
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
  app_.add_flag(name, value, help);
}

void Command::number(const std::string& name, int& value, int least, int most, const std::string& help) {
  app_.add_option(name, value, help)->check(CLI::Range(least, most).description(""));
}

void Command::number(const std::string& name, double& value, double least, double most,
                     const std::string& help) {
  app_.add_option(name, value, help)->check(CLI::Range(least, most).description(""));
}

void Command::path(const std::string& name, std::filesystem::path& value, const std::string& help) {
  add_path(app_, name, value, help)->required();
}

void Command::optional_path(const std::string& name, std::filesystem::path& value, const std::string& help) {
  add_path(app_, name, value, help);
}

void Command::words(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  app_.add_option(name, values, help)->type_name("PATH")->required();
}

void Command::text(const std::string& name, const std::string& form,
                   const std::function<void(const std::string&)>& take, const std::string& help) {
  app_.add_option_function<std::string>(name, take, help)->type_name(form)->trigger_on_parse();
}

void Command::on_run(const std::function<void(Session&)>& run) {
  on_run_on_all_ranks([run](Session& session) {
    if (!session.context.ranks.leads()) return;
    session.caller.communicator = nullptr;
    session.context = session.context.alone();
    run(session);
  });
}

void Command::on_run_on_all_ranks(const std::function<void(Session&)>& run) {
  app_.callback([run, session = session_]() mutable { run(session); });
}

void dispatch(int argc, char** argv, const Session& session, const std::function<std::string()>& version,
              const std::function<void(Command&)>& add_commands) {
  CLI::App app("Trains and runs anisotropic graph convolutions on regular 3-D grids.", "anisogrid");
  app.set_version_flag("--version", version);
  app.footer(
      "Example:\n  anisogrid init scans -o config.toml\n  anisogrid train config.toml -o run\n"
      "  anisogrid predict run/model.h5 new_scans -o predictions");
  app.require_subcommand(0, 1);
  Command root(app, session);
  add_commands(root);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    refuse("{}; see --help", error.what());
  }
  if (app.get_subcommands().empty()) refuse("no command given\n\n{}", app.help());
}

}  // namespace ag::cli
