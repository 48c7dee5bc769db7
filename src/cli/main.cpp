#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "cli/version.h"
#include "cluster/job.h"

namespace ag {
namespace {

// Else the next file to be opened would take a closed stream's number, and receive what is printed. Writing
// to these still fails.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

cluster::Outcome run(cluster::Job& job, int argc, char** argv) {
  occupy_closed_streams();
  try {
    job.join({argv, argv + argc});
    if (job.rank() != 0) std::ignore = std::freopen("/dev/null", "w", stdout);
    cli::dispatch(argc, argv, cli::open_session(job), describe_version, [](cli::Command& program) {
      for (const auto add : {cli::add_init, cli::add_train, cli::add_sweep, cli::add_evaluate,
                             cli::add_predict, cli::add_export, cli::add_inspect, cli::add_explain,
                             cli::add_bench, cli::add_generate, cli::add_selftest}) {
        add(program);
      }
    });
    const bool printed = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
    return printed ? cluster::Outcome{} : cluster::Outcome{1, "cannot write to standard output"};
  } catch (const cluster::OtherRankFailed&) {
    return {};
  } catch (const InputError& error) {
    return {2, spell_settings(error.what(), cli::setting_flags())};
  } catch (const Interrupted& stop) {
    return {128 + stop.code, "stopped by a signal"};
  } catch (const std::bad_alloc&) {
    return {1, "out of memory"};
  } catch (const std::exception& error) {
    return {1, error.what()};
  }
}

}  // namespace
}  // namespace ag

int main(int argc, char** argv) {
  ag::cluster::Job job;
  return job.leave(ag::run(job, argc, argv), [](const std::string& message) {
    std::fflush(stdout);
    ag::cli::print_note("anisogrid: " + message);
  });
}
