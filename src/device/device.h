// Chooses where a command computes.
#pragma once

#include <vector>

#include "config/config.h"
#include "kernels/api/backend.h"

namespace ag {

struct DeviceOptions {
  std::string device = "auto";
  int threads = 0;      // 0 for every usable core
  size_t memory = 0;    // 0 for a safe share of what there is
  std::string simd;     // empty for the best
  int gpu_sharers = 0;  // the ranks, this one too, that use its GPU; 0 to ask them
};

int threads_of(const DeviceOptions& options);

// Making one also gives the calling thread's host work its threads.
class Device {
 public:
  explicit Device(const DeviceOptions& options);

  Backend& backend() const { return gpu_ ? *gpu_ : *cpu_; }
  bool is_gpu() const { return gpu_ != nullptr; }
  int threads() const { return threads_; }
  size_t host_memory() const { return host_memory_; }

  // For the options of a later device that this rank opens by itself, when it cannot ask the others.
  int gpu_sharers() const { return gpu_sharers_; }

  // A further back end on the CPU, to work beside others.
  std::unique_ptr<Backend> open_cpu(int threads) const;

  // The config's, unless the device lacks it.
  Element precision_for(const Config& config) const;

  // Says which device this is, and returns the precision that it will run this model in. A GPU first runs the
  // model's kernels on a small grid, and it is an error if the CPU disagrees.
  Element admit(const Config& config, int inputs, int outputs) const;

  // Refuses if `bytes` of host data, which `what` describes, are more than the command may use.
  void require_host_memory(size_t bytes, std::string_view what) const;

  // What is left on the device while the host holds `host_bytes` of data.
  size_t plan_memory(size_t host_bytes) const;

 private:
  int threads_;
  std::string instruction_set_;
  std::unique_ptr<Backend> cpu_;
  std::unique_ptr<Backend> gpu_;
  size_t host_memory_;
  int gpu_sharers_;
  size_t gpu_memory_ = 0;
};

// Every back end that the options allow on this machine, with the CPU once for each instruction set. A GPU
// also comes with one multiprocessor, so that small cases make its blocks loop as large grids do.
std::vector<std::unique_ptr<Backend>> all_backends(const DeviceOptions& options);

}  // namespace ag
