#include "device/device.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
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
    refuse("`simd` {}: this processor has {}", options.simd, fmt::join(sets, ", "));
  }
  return {options.simd};
}

int gpu_index(const std::string& name, const MachineShare& machine) {
  if (name == "auto" || name == "cuda") return machine.local_rank % std::max(cuda::find_devices().devices, 1);
  constexpr std::string_view kPrefix = "cuda:";
  int index = -1;
  const char* end = name.data() + name.size();
  if (!name.starts_with(kPrefix) || std::from_chars(name.data() + kPrefix.size(), end, index).ptr != end ||
      index < 0) {
    refuse("`device` {}: expected auto, cpu, cuda or cuda:N", name);
  }
  return index;
}

// Null where the CPU is asked for, or is all that "auto" finds.
std::unique_ptr<Backend> open_gpu(const std::string& name, const MachineShare& machine, const Log& log) {
  if (name == "cpu") return nullptr;
  const int index = gpu_index(name, machine);
  const cuda::Census census = cuda::find_devices();
  if (index >= census.devices) {
    if (name == "auto") {
      if (census.driver_failed) log.note("warning: no GPU is used, since " + census.why_none);
      return nullptr;
    }
    refuse("`device` {}: {}", name,
           census.devices == 0 ? census.why_none : "this machine has " + count_of(census.devices, "GPU"));
  }
  try {
    return cuda::make_backend(index);
  } catch (const cuda::UnusableDevice& error) {
    if (name != "auto") refuse("`device` {}: {}", name, error.what());
    log.note(fmt::format("warning: no GPU is used, since {}", error.what()));
    return nullptr;
  }
}

}  // namespace

int threads_of(const DeviceOptions& options, const MachineShare& machine) {
  return options.threads > 0 ? options.threads : cpu::usable_cores(machine.core_sharers, machine.local_ranks);
}

Device::Device(const DeviceOptions& options, const MachineShare& machine, Log log)
    : options_(options),
      machine_(machine),
      log_(std::move(log)),
      threads_(threads_of(options, machine)),
      instruction_set_(chosen_instruction_sets(options).front()),
      cpu_(open_cpu(threads_)),
      gpu_(open_gpu(options.device, machine, log_)),
      host_memory_(options.memory > 0 ? options.memory
                                      : cpu::usable_memory() / 10 * 8 / machine.local_ranks) {
  share_gpu(std::max(machine.gpu_sharers, 1));
}

std::string Device::gpu_uuid() const {
  return gpu_ ? cuda::uuid_of(gpu_index(options_.device, machine_)) : "";
}

void Device::share_gpu(int sharers) {
  gpu_sharers_ = sharers;
  if (gpu_)
    gpu_memory_ =
        std::min(gpu_->available_memory() / sharers, options_.memory > 0 ? options_.memory : SIZE_MAX);
}

void Device::hand_over(Log log) {
  log_ = std::move(log);
  backend().adopt_thread();
  share_gpu(gpu_sharers_);
}

void Device::limit_memory(size_t host_bytes, size_t gpu_bytes) {
  host_memory_ = std::min(host_memory_, host_bytes);
  gpu_memory_ = std::min(gpu_memory_, gpu_bytes);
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
  log_.note(
      fmt::format("device: {}, {}{}", backend().name(), name_of(precision),
                  precision == asked ? "" : ", since it has no bf16 products and bf16 would not be faster"));
  if (!gpu_) return precision;
  const std::string difference =
      selftest::spot_check(*gpu_, *cpu_, {.config = config, .inputs = inputs, .outputs = outputs}, precision);
  if (difference.empty()) return precision;
  throw std::runtime_error(
      log_.spell(fmt::format("{} does not compute what the CPU does ({}); use `device` cpu, and run selftest",
                             gpu_->name(), difference)));
}

void Device::require_host_memory(size_t bytes, std::string_view what) const {
  if (bytes <= host_memory_) return;
  refuse("{} would take {} of memory, and the limit is {} (`memory`)", what, describe_bytes(bytes),
         describe_bytes(host_memory_));
}

size_t Device::plan_memory(size_t host_bytes) const {
  return gpu_ ? gpu_memory_ : host_memory_ - std::min(host_bytes, host_memory_);
}

Device open_device(const DeviceOptions& options, const Context& context) {
  Device device(options, context.machine, context.log);
  if (context.machine.gpu_sharers == 0) {
    const std::string card = device.gpu_uuid();
    device.share_gpu(static_cast<int>(std::ranges::count(context.ranks.all_gather(card), card)));
  }
  // Ranks that share a volume must cut it alike, and one on a CPU would hold all GPUs back.
  const std::array own{device.host_memory(), device.is_gpu() ? device.gpu_memory() : SIZE_MAX};
  for (const auto& [host_bytes, gpu_bytes] : context.ranks.all_gather(own)) {
    if (device.is_gpu() != (gpu_bytes != SIZE_MAX)) {
      refuse(
          "only some of the ranks have a GPU that they can use; pass `device` cuda to see why, or `device` "
          "cpu");
    }
    device.limit_memory(host_bytes, gpu_bytes);
  }
  return device;
}

std::vector<std::unique_ptr<Backend>> all_backends(const DeviceOptions& options, const MachineShare& machine,
                                                   const Log& log) {
  std::vector<std::unique_ptr<Backend>> backends;
  if (!options.device.starts_with("cuda")) {
    for (const std::string& set : chosen_instruction_sets(options)) {
      backends.push_back(cpu::make_backend(threads_of(options, machine), set));
    }
  }
  if (std::unique_ptr<Backend> gpu = open_gpu(options.device, machine, log)) {
    std::unique_ptr<Backend> narrowed = cuda::make_backend(gpu_index(options.device, machine), true);
    if (narrowed->name() != gpu->name()) backends.push_back(std::move(narrowed));
    backends.push_back(std::move(gpu));
  }
  return backends;
}

}  // namespace ag
