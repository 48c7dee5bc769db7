// Everything that goes to standard error while a command runs.
#pragma once

#include "anisogrid/anisogrid.h"

namespace ag::cli {

// Prints a line, in place of the progress bar if there is one.
void print_note(std::string_view line);

// A bar that redraws itself on a terminal, and a plain line now and then anywhere else.
class ProgressBar {
 public:
  void show(const anisogrid::Progress& progress);

  // Erases the bar, and makes ready for the next piece of work.
  void end();

 private:
  double shown_at_ = 0;
};

}  // namespace ag::cli
