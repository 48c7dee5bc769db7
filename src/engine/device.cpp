#include "engine/device.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/host_limits.h"

namespace ag {
namespace {

std::vector<std::string> chosen_instruction_sets(const DeviceOptions& options) {
  std::vector<std::string> sets = cpu::instruction_sets();
  if (options.simd.empty()) return sets;
  if (std::ranges::find(sets, options.simd) == sets.end()) {
    refuse("--simd {}: this processor has {}", options.simd, fmt::join(sets, ", "));
  }
  return {options.simd};
}

std::unique_ptr<Backend> open_cpu(const DeviceOptions& options, const std::string& instruction_set) {
  if (options.device.starts_with("cuda"))
    refuse("--device {}: this build has no CUDA back end", options.device);
  if (options.device != "auto" && options.device != "cpu")
    refuse("--device {}: expected auto, cpu, cuda or cuda:N", options.device);
  return cpu::make_backend(options.threads > 0 ? options.threads : cpu::usable_cores(), instruction_set);
}

}  // namespace

Device::Device(const DeviceOptions& options, Element precision)
    : backend_(open_cpu(options, chosen_instruction_sets(options).front())),
      host_memory_(options.memory > 0 ? options.memory : cpu::usable_memory() / 10 * 8) {
  if (precision == Element::bf16) refuse("train.precision: the CPU computes in \"fp32\" only");
}

void Device::require_host_memory(size_t bytes, std::string_view what) const {
  if (bytes <= host_memory_) return;
  refuse("{} would take {} of memory, and the limit is {} (--memory)", what, describe_bytes(bytes),
         describe_bytes(host_memory_));
}

size_t Device::plan_memory(size_t host_bytes) const {
  return host_memory_ - std::min(host_bytes, host_memory_);
}

std::vector<std::unique_ptr<Backend>> all_backends(const DeviceOptions& options) {
  std::vector<std::unique_ptr<Backend>> backends;
  for (const std::string& set : chosen_instruction_sets(options)) backends.push_back(open_cpu(options, set));
  return backends;
}

}  // namespace ag
