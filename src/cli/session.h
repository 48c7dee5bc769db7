// Connects the library to this process: its terminal, its signals, its flags and its MPI job.
#pragma once

#include "base/context.h"

namespace ag::cli {

struct Session {
  anisogrid::Context caller;           // for the library's public functions
  Context context;                     // the same, for the commands that have no public function
  std::shared_ptr<Profiler> profiler;  // that both point to, while a profile is being made
};

// All ranks must call this together.
Session open_session(anisogrid::Communicator& job);

// The command line's word for each setting that the library's messages name.
std::map<std::string, std::string> setting_flags();

}  // namespace ag::cli
