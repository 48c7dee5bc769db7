#include "kernels/cpu/host_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace ag::cpu {
namespace {

namespace fs = std::filesystem;

// This process's cgroup folders and their parents, since a limit at any level applies. Version 2 has one
// tree, and version 1 has one for each controller.
std::vector<fs::path> cgroup_folders() {
  std::vector<fs::path> folders;
  std::ifstream list("/proc/self/cgroup");
  for (std::string id, controller, path;
       std::getline(list, id, ':') && std::getline(list, controller, ':') && std::getline(list, path);) {
    folders.push_back(fs::path("/sys/fs/cgroup") / controller);
    for (const fs::path& part : fs::path(path).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

// Zero where the file is missing or says "max".
double number_in(const fs::path& file, int skipped = 0) {
  std::ifstream stream(file);
  double number = 0;
  for (int i = 0; i <= skipped; ++i) stream >> number;
  return number;
}

int allowed_cores() {
  std::array<cpu_set_t, 8> sets{};  // one has room for 1,024 cores, and Linux for 8,192
  sched_getaffinity(0, sizeof sets, sets.data());
  return CPU_COUNT_S(sizeof sets, sets.data());
}

}  // namespace

int usable_cores(int core_sharers, int quota_sharers) {
  // Job scripts use OpenMP's variable to give any threaded program its number of cores.
  constexpr int64_t kMostThreads = 1024;
  const char* given = std::getenv("OMP_NUM_THREADS");
  const int64_t asked = given ? std::strtoll(given, nullptr, 10) : 0;
  int cores = asked > 0 ? static_cast<int>(std::min(asked, kMostThreads)) : allowed_cores() / core_sharers;
  const auto apply_quota = [&](double quota, double period) {
    if (quota > 0 && period > 0)
      cores = std::min(cores, static_cast<int>(std::ceil(quota / period / quota_sharers)));
  };
  for (const fs::path& folder : cgroup_folders()) {
    apply_quota(number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1));
    apply_quota(number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"));
  }
  return std::max(cores, 1);
}

size_t usable_memory() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const fs::path& folder : cgroup_folders()) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (const double limit = number_in(folder / file); limit > 0) bytes = std::min(bytes, limit);
    }
  }
  return static_cast<size_t>(bytes);
}

}  // namespace ag::cpu
