#include "device/device.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "config/names.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/host_limits.h"
#include "kernels/cuda/cuda_backend.h"
#include "selftest/suite.h"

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

int gpu_index(const std::string& name) {
  if (name == "auto" || name == "cuda")
    return cluster::seat().local_rank % std::max(cuda::find_devices().devices, 1);
  constexpr std::string_view kPrefix = "cuda:";
  int index = -1;
  const char* end = name.data() + name.size();
  if (!name.starts_with(kPrefix) || std::from_chars(name.data() + kPrefix.size(), end, index).ptr != end ||
      index < 0) {
    refuse("--device {}: expected auto, cpu, cuda or cuda:N", name);
  }
  return index;
}

// Null where the CPU is asked for, or is all that "auto" finds.
std::unique_ptr<Backend> open_gpu(const std::string& name) {
  if (name == "cpu") return nullptr;
  const int index = gpu_index(name);
  const cuda::Census census = cuda::find_devices();
  if (index >= census.devices) {
    if (name == "auto") {
      if (census.driver_failed) note("warning: no GPU is used, since " + census.why_none);
      return nullptr;
    }
    refuse("--device {}: {}", name,
           census.devices == 0 ? census.why_none : "this machine has " + count_of(census.devices, "GPU"));
  }
  try {
    return cuda::make_backend(index);
  } catch (const cuda::UnusableDevice& error) {
    if (name != "auto") refuse("--device {}: {}", name, error.what());
    note(fmt::format("warning: no GPU is used, since {}", error.what()));
    return nullptr;
  }
}

}  // namespace

int threads_of(const DeviceOptions& options) {
  return options.threads > 0 ? options.threads
                             : cpu::usable_cores(cluster::seat().core_sharers, cluster::seat().local_ranks);
}

Device::Device(const DeviceOptions& options)
    : threads_(threads_of(options)),
      instruction_set_(chosen_instruction_sets(options).front()),
      cpu_(open_cpu(threads_)),
      gpu_(open_gpu(options.device)),
      host_memory_(options.memory > 0 ? options.memory
                                      : cpu::usable_memory() / 10 * 8 / cluster::seat().local_ranks),
      gpu_sharers_(options.gpu_sharers) {
  set_host_threads(threads_);
  if (gpu_sharers_ == 0) {
    const std::string card = gpu_ ? cuda::uuid_of(gpu_index(options.device)) : "";
    gpu_sharers_ = static_cast<int>(std::ranges::count(cluster::all_gather(card), card));
  }
  if (gpu_) {
    gpu_memory_ =
        std::min(gpu_->available_memory() / gpu_sharers_, options.memory > 0 ? options.memory : SIZE_MAX);
  }
  // Ranks that share a volume must cut it alike, and one on a CPU would hold all GPUs back.
  for (const auto& [host, device] :
       cluster::all_gather(std::array{host_memory_, gpu_ ? gpu_memory_ : SIZE_MAX})) {
    if (is_gpu() != (device != SIZE_MAX))
      refuse(
          "only some of the ranks have a GPU that they can use; pass --device cuda to see why, or --device "
          "cpu");
    host_memory_ = std::min(host_memory_, host);
    gpu_memory_ = std::min(gpu_memory_, device);
  }
}

std::unique_ptr<Backend> Device::open_cpu(int threads) const {
  return cpu::make_backend(threads, instruction_set_);
}

Element Device::precision_for(const Config& config) const {
  return backend().computes_in(config.train.precision) ? config.train.precision : Element::fp32;
}

Element Device::admit(const Config& config, int inputs, int outputs) const {
  const Element asked = config.train.precision;
  const Element precision = precision_for(config);
  note(fmt::format("device: {}, {}{}", backend().name(), name_of(precision),
                   precision == asked ? "" : ", since it has no bf16 products and bf16 would not be faster"));
  if (!gpu_) return precision;
  const std::string difference =
      selftest::spot_check(*gpu_, *cpu_, {.config = config, .inputs = inputs, .outputs = outputs}, precision);
  if (difference.empty()) return precision;
  throw std::runtime_error(
      fmt::format("{} does not compute what the CPU does ({}); use --device cpu, and run selftest",
                  gpu_->name(), difference));
}

void Device::require_host_memory(size_t bytes, std::string_view what) const {
  if (bytes <= host_memory_) return;
  refuse("{} would take {} of memory, and the limit is {} (--memory)", what, describe_bytes(bytes),
         describe_bytes(host_memory_));
}

size_t Device::plan_memory(size_t host_bytes) const {
  return gpu_ ? gpu_memory_ : host_memory_ - std::min(host_bytes, host_memory_);
}

std::vector<std::unique_ptr<Backend>> all_backends(const DeviceOptions& options) {
  std::vector<std::unique_ptr<Backend>> backends;
  if (!options.device.starts_with("cuda")) {
    for (const std::string& set : chosen_instruction_sets(options)) {
      backends.push_back(cpu::make_backend(threads_of(options), set));
    }
  }
  if (std::unique_ptr<Backend> gpu = open_gpu(options.device)) {
    std::unique_ptr<Backend> narrowed = cuda::make_backend(gpu_index(options.device), true);
    if (narrowed->name() != gpu->name()) backends.push_back(std::move(narrowed));
    backends.push_back(std::move(gpu));
  }
  return backends;
}

}  // namespace ag
