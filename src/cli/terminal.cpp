#include "cli/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

namespace ag::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

bool on_terminal() { return isatty(STDERR_FILENO) != 0; }

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string describe_duration(double seconds) {
  const auto whole = static_cast<int64_t>(std::min(seconds + 0.5, 1e12));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

// A closed standard error is no reason to stop a run, so this does not throw as fmt::print would.
void write_to_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void print_note(std::string_view line) {
  write_to_stderr(fmt::format("{}{}\n", on_terminal() ? kEraseLine : "", line));
}

void ProgressBar::show(const anisogrid::Progress& progress) {
  const double now = progress.seconds;
  const double done = progress.done;
  // Lines in a log thin out as the run gets longer.
  const double pause = on_terminal() ? 0.1 : std::clamp(now / 10, 2.0, 60.0);
  if (done <= 0 || (done < 1 && now - shown_at_ < pause)) return;
  shown_at_ = now;
  const std::string text = fmt::format("{:3.0f}%  {}  {:.3g} Mvoxels/s  {} left", 100 * done, progress.status,
                                       progress.voxels / now / 1e6, describe_duration(now / done - now));
  if (!on_terminal()) return print_note(text);
  const size_t room = terminal_width() - 1;
  const size_t bar = std::min<size_t>(room - std::min(room, text.size() + 3), 30);
  const std::string filled(static_cast<size_t>(done * static_cast<double>(bar)), '#');
  write_to_stderr(std::string(kEraseLine) +
                  (bar > 0 ? fmt::format("[{:<{}}] {}", filled, bar, text) : text.substr(0, room)));
}

void ProgressBar::end() {
  shown_at_ = 0;
  if (on_terminal()) write_to_stderr(kEraseLine);
}

}  // namespace ag::cli
