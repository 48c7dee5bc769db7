// All that a call knows of the process around it. A function that needs only one member takes only that.
#pragma once

#include "base/log.h"
#include "base/profiler.h"
#include "base/ranks.h"

namespace ag {

using anisogrid::Interrupted;

class Samples;

// Watches the caller's stop token.
class Stop {
 public:
  Stop() = default;
  explicit Stop(const anisogrid::Context& caller)
      : token_(caller.stop), on_unsaved_work_(caller.on_unsaved_work) {}

  // 0 unless a stop has been requested.
  int code() const { return token_ ? token_->code() : 0; }

  void throw_if_requested() const {
    if (code() != 0) throw Interrupted(code());
  }

  // Tells the caller whether ending the process now would lose work that a stop would keep.
  void set_unsaved_work(bool exists) const {
    if (on_unsaved_work_) on_unsaved_work_(exists);
  }

 private:
  const anisogrid::StopToken* token_ = nullptr;
  std::function<void(bool)> on_unsaved_work_;
};

struct Context {
  // For work that this rank does by itself. It still shares its machine with the others.
  Context alone() const {
    Context context = *this;
    context.ranks = {};
    return context;
  }

  Log log;
  Stop stop;
  Ranks ranks;
  MachineShare machine;
  Profiler* profiler = nullptr;      // null unless a profile is being made
  anisogrid::Isolation isolate;      // may be empty
  const Samples* samples = nullptr;  // the caller's arrays in memory; may be null
};

// All ranks must call this together.
inline Context make_context(const anisogrid::Context& caller) {
  const Ranks ranks(caller.communicator);
  return {Log(caller, !ranks.leads()), Stop(caller),    ranks,
          find_machine_share(ranks),   caller.profiler, caller.isolate};
}

}  // namespace ag
