// Everything that goes to standard error while a command runs.
#pragma once

#include <chrono>
#include <string>

namespace ag {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Of several processes, one speaks for all. The others show no progress, and notes only within a Speaking.
void be_quiet();

class Speaking {
 public:
  Speaking();
  Speaking(const Speaking&) = delete;
  Speaking& operator=(const Speaking&) = delete;
  ~Speaking();
};

// Prints a line, above the progress bar if there is one.
void note(std::string_view line);

// A bar that redraws itself on a terminal, and a plain line now and then anywhere else.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `done` runs from 0 to 1, and `voxels` counts from the start.
  void show(double done, std::string_view status, double voxels);
  void show_files(double done, size_t file, size_t files, double voxels);

 private:
  Stopwatch clock_;
  double shown_at_ = 0;
};

}  // namespace ag
