// Chooses where a command computes.
#pragma once

#include <vector>

#include "kernels/api/backend.h"

namespace ag {

struct DeviceOptions {
  std::string device = "auto";
  int threads = 0;    // 0 for every usable core
  size_t memory = 0;  // 0 for a safe share of what there is
  std::string simd;   // empty for the best
};

class Device {
 public:
  Device(const DeviceOptions& options, Element precision);

  Backend& backend() const { return *backend_; }

  // Refuses if `bytes` of host data, which `what` describes, are more than the command may use.
  void require_host_memory(size_t bytes, std::string_view what) const;

  // What is left for plans while the host holds `host_bytes` of data.
  size_t plan_memory(size_t host_bytes) const;

 private:
  std::unique_ptr<Backend> backend_;
  size_t host_memory_;
};

// Every back end that the options allow on this machine, with the CPU once for each instruction set.
std::vector<std::unique_ptr<Backend>> all_backends(const DeviceOptions& options);

}  // namespace ag
