// What passes between a running call and Python. The call's threads never enter Python, so they never wait
// for the GIL: they leave their lines and progress here, and the Python thread that made the call fetches
// them.
#pragma once

#include <mutex>
#include <utility>

#include "anisogrid/anisogrid.h"

namespace ag::python {

class Monitor {
 public:
  // This must outlive the call.
  anisogrid::Context context();

  void request_stop() { stop_.request_stop(); }

  // The lines that have come since the last call.
  std::vector<std::string> take_lines();

  // None while there is no bar to show.
  std::optional<anisogrid::Progress> progress();

 private:
  anisogrid::StopToken stop_;
  std::mutex mutex_;  // guards all that follows
  std::vector<std::string> lines_;
  std::optional<anisogrid::Progress> progress_;
};

}  // namespace ag::python
