#include "engine/interrupt.h"

#include <atomic>
#include <csignal>

namespace ag {
namespace {

std::atomic<int> caught_signal = 0;

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int number) { caught_signal = number; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

bool interrupted() { return caught_signal != 0; }

void stop_if_interrupted() {
  if (interrupted()) throw Interrupted(caught_signal);
}

}  // namespace ag
