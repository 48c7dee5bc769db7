#include "cli/session.h"

#include <unistd.h>

#include <csignal>

#include "cli/isolation.h"
#include "cli/terminal.h"

namespace ag::cli {
namespace {

// A signal handler can reach nothing but a global.
anisogrid::StopToken stop_on_signal;

// With work to save, the first SIGINT or SIGTERM asks the library to stop, and a second ends the process.
// Without any, the first ends it.
void handle_signals(bool has_unsaved_work) {
  struct sigaction action {};
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  if (has_unsaved_work) {
    action.sa_handler = [](int number) { stop_on_signal.request_stop(number); };
  } else {
    action.sa_handler = [](int number) { _exit(128 + number); };
  }
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

}  // namespace

Session open_session(anisogrid::Communicator& job) {
  const auto bar = std::make_shared<ProgressBar>();
  const anisogrid::Context caller{
      .log = print_note,
      .on_progress = [bar](const anisogrid::Progress& progress) { bar->show(progress); },
      .on_progress_end = [bar] { bar->end(); },
      .stop = &stop_on_signal,
      .on_unsaved_work = handle_signals,
      .communicator = &job,
      .setting_names = setting_flags(),
      .isolate = run_isolated};
  return {caller, make_context(caller)};
}

std::map<std::string, std::string> setting_flags() {
  return {{"axes", "--axes"},
          {"compression", "--compression"},
          {"device", "--device"},
          {"dtype", "--dtype"},
          {"ensemble", "--ensemble"},
          {"flip", "--flip"},
          {"folder", "-o"},
          {"format", "--format"},
          {"input", "--input"},
          {"inputs", "--inputs"},
          {"labels_only", "--labels-only"},
          {"measure", "--measure"},
          {"memory", "--memory"},
          {"output", "-o"},
          {"outputs", "--outputs"},
          {"overrides", "--set"},
          {"overwrite", "--overwrite"},
          {"probabilities", "--probabilities"},
          {"report", "--report"},
          {"resume", "--resume"},
          {"rollout", "--rollout"},
          {"shape", "--shape"},
          {"simd", "--simd"},
          {"skip_existing", "--skip-existing"},
          {"stop", "a signal"},
          {"table", "--csv"},
          {"target", "--target"},
          {"task", "--task"},
          {"threads", "--threads"}};
}

}  // namespace ag::cli
