#include "cli/isolation.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "base/limits.h"
#include "base/parallel.h"

namespace ag::cli {
namespace {

using Stream = std::unique_ptr<FILE, int (*)(FILE*)>;

[[noreturn]] void fail_to_start() {
  throw std::system_error(errno, std::generic_category(), "cannot start a process");
}

// Sends each result behind its length.
[[noreturn]] void serve(FILE* parent, size_t first, size_t count,
                        const std::function<std::string(size_t)>& task) {
  // The parent reports a crash in its own words.
  const ThreadScope alone(1);
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGVTALRM}) std::signal(number, SIG_DFL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  try {
    for (size_t i = first; i < count; ++i) {
      const itimerval limit{.it_value = {.tv_sec = kMostSecondsToOpen}};
      setitimer(ITIMER_VIRTUAL, &limit, nullptr);
      const std::string result = task(i);
      const size_t size = result.size();
      std::fwrite(&size, sizeof size, 1, parent);
      std::fwrite(result.data(), 1, size, parent);
      if (std::fflush(parent) != 0) break;
    }
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

std::optional<std::string> receive(FILE* child) {
  size_t size = 0;
  if (std::fread(&size, sizeof size, 1, child) != 1) return {};
  std::string result(size, '\0');
  if (std::fread(result.data(), 1, size, child) != size) return {};
  return result;
}

bool has_other_threads() {
  std::error_code ignored;
  using Entries = std::filesystem::directory_iterator;
  return std::distance(Entries("/proc/self/task", ignored), Entries()) != 1;
}

}  // namespace

std::vector<std::optional<std::string>> run_isolated(size_t count,
                                                     const std::function<std::string(size_t)>& task) {
  std::vector<std::optional<std::string>> results;
  if (has_other_threads()) return results;
  while (results.size() < count) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start();
    Stream from_child(fdopen(ends[0], "r"), std::fclose);
    Stream to_parent(fdopen(ends[1], "w"), std::fclose);
    const pid_t child = from_child && to_parent ? fork() : -1;
    if (child < 0) fail_to_start();
    (child == 0 ? from_child : to_parent).reset();
    if (child == 0) serve(to_parent.get(), results.size(), count, task);
    do {
      results.push_back(receive(from_child.get()));
    } while (results.back() && results.size() < count);
    waitpid(child, nullptr, 0);
  }
  return results;
}

}  // namespace ag::cli
