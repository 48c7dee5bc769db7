#include "kernels/cpu/host_limits.h"

#include <omp.h>
#include <unistd.h>

#include <algorithm>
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

}  // namespace

int usable_cores(int core_sharers, int quota_sharers) {
  int cores = std::min(omp_get_max_threads(),
                       std::getenv("OMP_NUM_THREADS") ? INT32_MAX : omp_get_num_procs() / core_sharers);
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
