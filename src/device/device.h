// Chooses where a command computes.
#pragma once

#include <vector>

#include "base/context.h"
#include "config/config.h"
#include "kernels/api/backend.h"

namespace ag {

using anisogrid::DeviceOptions;

int threads_of(const DeviceOptions& options, const MachineShare& machine);

// The back ends that a call computes on, and how much memory it may use.
class Device {
 public:
  // For a rank that works by itself. Those that work together use open_device.
  Device(const DeviceOptions& options, const MachineShare& machine, Log log);

  Backend& backend() const { return gpu_ ? *gpu_ : *cpu_; }
  bool is_gpu() const { return gpu_ != nullptr; }
  int threads() const { return threads_; }
  size_t host_memory() const { return host_memory_; }

  size_t gpu_memory() const { return gpu_memory_; }

  // The same for all processes that use this GPU. Empty without one.
  std::string gpu_uuid() const;

  // The ranks, this one too, that use its GPU.
  int gpu_sharers() const { return gpu_sharers_; }

  // Takes only an equal share of the GPU's free memory.
  void share_gpu(int sharers);

  // To a later call, which may be on another thread. Others may have taken some of a GPU's memory meanwhile.
  void hand_over(Log log);

  // Lowers the limits to these.
  void limit_memory(size_t host_bytes, size_t gpu_bytes);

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
  DeviceOptions options_;
  MachineShare machine_;
  Log log_;
  int threads_;
  std::string instruction_set_;
  std::unique_ptr<Backend> cpu_;
  std::unique_ptr<Backend> gpu_;
  size_t host_memory_;
  int gpu_sharers_ = 1;
  size_t gpu_memory_ = 0;
};

// Opens a device on each rank, and gives all the same limits of memory. All ranks must call this together.
Device open_device(const DeviceOptions& options, const Context& context);

// Every back end that the options allow on this machine, with the CPU once for each instruction set. A GPU
// also comes with one multiprocessor, so that small cases make its blocks loop as large grids do.
std::vector<std::unique_ptr<Backend>> all_backends(const DeviceOptions& options,
                                                   const MachineShare& machine = {}, const Log& log = {});

}  // namespace ag
