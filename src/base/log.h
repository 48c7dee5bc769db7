// What a call tells its caller while it runs: lines of text, and its progress.
#pragma once

#include "anisogrid/anisogrid.h"
#include "base/stopwatch.h"

namespace ag {

// Replaces each `setting` in the text by the word that `names` has for it, if any.
std::string spell_settings(std::string_view text, const std::map<std::string, std::string>& names);

// Passes lines to the caller's function. Any thread may use it, and copies lead to the same caller.
class Log {
 public:
  // One that discards everything.
  Log() = default;

  // The ranks of a job would mostly say the same, so all but rank 0 are muted.
  Log(const anisogrid::Context& caller, bool is_muted);

  void note(std::string_view line) const;

  // For what only this rank knows, such as a fault in a file that it has to itself.
  Log unmuted() const;

  // The text with the caller's words for settings. `note` does this itself; other text that reaches the user,
  // such as that of a report, needs it too.
  std::string spell(std::string_view text) const;

 private:
  friend class ProgressReporter;
  struct Sink;

  std::shared_ptr<Sink> sink_;
  bool is_muted_ = false;
};

// Reports the progress of one piece of work, which lasts as long as this does.
class ProgressReporter {
 public:
  explicit ProgressReporter(Log log) : log_(std::move(log)) {}
  ProgressReporter(const ProgressReporter&) = delete;
  ProgressReporter& operator=(const ProgressReporter&) = delete;
  ~ProgressReporter();

  // `done` runs from 0 to 1, and `voxels` counts from the start.
  void report(double done, std::string status, double voxels) const;

 private:
  Log log_;
  Stopwatch clock_;
};

}  // namespace ag
