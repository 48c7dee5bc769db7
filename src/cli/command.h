// The command-line parser behind a small face, so that only one file has to compile CLI11.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "cli/session.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace ag::cli {

// A name that starts with a dash is an option. Any other is an argument, and is required.
class Command {
 public:
  Command(CLI::App& app, const Session& session) : app_(app), session_(session) {}

  Command add_command(const std::string& name, const std::string& help, const std::string& example);

  void flag(const std::string& name, bool& value, const std::string& help);
  void number(const std::string& name, int& value, int least, int most, const std::string& help);
  void number(const std::string& name, double& value, double least, double most, const std::string& help);
  void path(const std::string& name, std::filesystem::path& value, const std::string& help);
  void optional_path(const std::string& name, std::filesystem::path& value, const std::string& help);
  void words(const std::string& name, std::vector<std::string>& values, const std::string& help);

  // Calls `take` each time that the option is given.
  void text(const std::string& name, const std::string& form,
            const std::function<void(const std::string&)>& take, const std::string& help);

  // In an MPI job, the first leaves the command to rank 0.
  void on_run(const std::function<void(Session&)>& run);
  void on_run_on_all_ranks(const std::function<void(Session&)>& run);

 private:
  CLI::App& app_;
  const Session& session_;
};

// Parses the words and runs the command that they name, or prints help or the version. Bad usage is an
// InputError.
void dispatch(int argc, char** argv, const Session& session, const std::function<std::string()>& version,
              const std::function<void(Command&)>& add_commands);

}  // namespace ag::cli
