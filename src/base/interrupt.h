// Lets SIGINT and SIGTERM stop a command at a point of its own choosing.
#pragma once

#include <exception>

namespace ag {

struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  const char* what() const noexcept override { return "stopped by a signal"; }

  int signal;
};

// From here on the first such signal is only noted. A second one ends the process at once.
void catch_interrupts();

// 0 if there has been none.
int caught_signal();
void stop_if_interrupted();

}  // namespace ag
