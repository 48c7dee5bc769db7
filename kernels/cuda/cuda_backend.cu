// Everything runs on one stream, and a compiled program is one CUDA graph.
#include "kernels/cuda/cuda_backend.h"

#include <array>
#include <utility>
#include <vector>

#include "kernels/cuda/bind.cuh"

namespace ag::cuda {
namespace {

// Kept back for kernels' scratch memory, graphs and the driver's own needs.
constexpr size_t kReservedBytes = size_t{512} << 20U;

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

double seconds_between(const Event& start, const Event& stop) {
  float milliseconds = 0;
  AG_CUDA(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
  return milliseconds / 1e3;
}

// While the device computes on one slot, the host fills the other and a second stream copies it across.
class DoubleBuffer {
 public:
  DoubleBuffer(size_t capacity, cudaStream_t compute) : compute_(compute) {
    for (Slot& slot : slots_) {
      slot = {allocate_pinned(capacity), allocate_on_device(capacity), make_event(cudaEventDisableTiming),
              make_event(cudaEventDisableTiming)};
    }
  }

  const std::byte* stage(size_t bytes, const std::function<void(std::byte*)>& fill) {
    // All that reads the last slot has been enqueued by now.
    AG_CUDA(cudaEventRecord(slots_[current_].used.get(), compute_));
    current_ = 1 - current_;
    const Slot& slot = slots_[current_];
    AG_CUDA(cudaEventSynchronize(slot.copied.get()));
    fill(static_cast<std::byte*>(slot.host.get()));
    AG_CUDA(cudaStreamWaitEvent(copy_.get(), slot.used.get(), 0));
    AG_CUDA(cudaMemcpyAsync(slot.device.get(), slot.host.get(), bytes, cudaMemcpyHostToDevice, copy_.get()));
    AG_CUDA(cudaEventRecord(slot.copied.get(), copy_.get()));
    AG_CUDA(cudaStreamWaitEvent(compute_, slot.copied.get(), 0));
    return static_cast<const std::byte*>(slot.device.get());
  }

 private:
  struct Slot {
    PinnedMemory host;
    DeviceMemory device;
    Event copied;
    Event used;
  };

  cudaStream_t compute_;
  Stream copy_ = make_stream();
  std::array<Slot, 2> slots_;
  int current_ = 0;
};

using Executable = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

// A compiled program. Its timed form has an event before and after each operation, and must be waited for, so
// that runs ever more rarely.
struct Graph {
  void run(cudaStream_t stream) {
    constexpr int64_t kLongestPeriod = 64;
    ++runs;
    if (!timer || runs - last_timed <= std::min(runs / 16, kLongestPeriod)) {
      AG_CUDA(cudaGraphLaunch(plain.get(), stream));
      return;
    }
    AG_CUDA(cudaGraphLaunch(timed.get(), stream));
    AG_CUDA(cudaStreamSynchronize(stream));
    std::vector<double> seconds;
    for (size_t i = 1; i < events.size(); ++i) seconds.push_back(seconds_between(events[i - 1], events[i]));
    timer(seconds, static_cast<int>(runs - std::exchange(last_timed, runs)));
  }

  DeviceMemory scratch;
  Executable plain;
  Timer timer;
  std::vector<Event> events;
  Executable timed;
  int64_t runs = 0;
  int64_t last_timed = 0;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(int device, const cudaDeviceProp& properties)
      : name_("cuda:" + std::to_string(device) + " (" + properties.name + ", " +
              std::to_string(properties.multiProcessorCount) + " SM)"),
        gpu_{properties.multiProcessorCount, properties.sharedMemPerBlockOptin},
        device_(device),
        has_bf16_(properties.major >= 8) {}

  void adopt_thread() override { AG_CUDA(cudaSetDevice(device_)); }

  void use_stream(void* stream) override { stream_ = static_cast<cudaStream_t>(stream); }

  std::string name() const override { return name_; }
  bool shares_host_memory() const override { return false; }
  bool computes_in(Element element) const override { return element == Element::fp32 || has_bf16_; }

  size_t available_memory() const override {
    size_t free = 0;
    size_t total = 0;
    AG_CUDA(cudaMemGetInfo(&free, &total));
    return free - std::min(free / 2, kReservedBytes);
  }

  Buffer allocate(size_t bytes) override { return allocate_on_device(bytes); }

  Stager make_stager(size_t capacity) override {
    return [buffers = std::make_shared<DoubleBuffer>(capacity, stream_)](size_t bytes, const auto& fill) {
      return buffers->stage(bytes, fill);
    };
  }

  void upload(void* to, const void* from, size_t bytes) override {
    if (bytes <= kMostPokeBytes) return poke(to, from, bytes, stream_);
    AG_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_));
    AG_CUDA(cudaStreamSynchronize(stream_));
  }

  void download(void* to, const void* from, size_t bytes) override {
    AG_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_));
    AG_CUDA(cudaStreamSynchronize(stream_));
  }

  Program compile(std::span<const Operation> operations, const Timer& timer) override {
    std::vector<Bound> launches;
    size_t scratch_bytes = 0;
    for (const Operation& operation : operations) {
      launches.push_back(std::visit([&](const auto& op) { return cuda::bind(op, gpu_); }, operation));
      scratch_bytes = std::max(scratch_bytes, launches.back().scratch_bytes);
    }
    const auto graph = std::make_shared<Graph>();
    graph->scratch = allocate_on_device(scratch_bytes);

    graph->plain = capture([&] {
      for (const Bound& bound : launches) bound.enqueue(stream_, graph->scratch.get());
    });
    if (timer) {
      graph->timer = timer;
      while (graph->events.size() <= launches.size()) graph->events.push_back(make_event(cudaEventDefault));
      graph->timed = capture([&] {
        for (size_t i = 0; i < graph->events.size(); ++i) {
          AG_CUDA(cudaEventRecordWithFlags(graph->events[i].get(), stream_, cudaEventRecordExternal));
          if (i < launches.size()) launches[i].enqueue(stream_, graph->scratch.get());
        }
      });
    }
    return [graph, stream = stream_] { graph->run(stream); };
  }

  void run_once(const Operation& operation, const Allocator& scratch) override {
    const Bound bound = std::visit([&](const auto& op) { return cuda::bind(op, gpu_); }, operation);
    const Buffer memory = bound.scratch_bytes > 0 ? scratch(bound.scratch_bytes) : nullptr;
    bound.enqueue(stream_, memory.get());
  }

  RoofTests roof_tests() override { return bind_roof_tests(gpu_, stream_); }

  double time(const std::function<void()>& work) override {
    AG_CUDA(cudaEventRecord(start_.get(), stream_));
    work();
    AG_CUDA(cudaEventRecord(stop_.get(), stream_));
    AG_CUDA(cudaEventSynchronize(stop_.get()));
    return seconds_between(start_, stop_);
  }

 private:
  // The capture ends even if `enqueue` throws, since nothing can be freed while it lasts.
  Executable capture(const std::function<void()>& enqueue) const {
    AG_CUDA(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal));
    std::exception_ptr failure;
    try {
      enqueue();
    } catch (...) {
      failure = std::current_exception();
    }
    cudaGraph_t captured = nullptr;
    const cudaError_t ended = cudaStreamEndCapture(stream_, &captured);
    const Owned<cudaGraph_t, cudaGraphDestroy> description(captured);
    if (failure) std::rethrow_exception(failure);
    check(ended, "cudaStreamEndCapture");
    cudaGraphExec_t executable = nullptr;
    AG_CUDA(cudaGraphInstantiateWithFlags(&executable, description.get(), 0));
    return Executable(executable);
  }

  std::string name_;
  Gpu gpu_;
  int device_;
  bool has_bf16_;
  Stream own_stream_ = make_stream();
  cudaStream_t stream_ = own_stream_.get();
  Event start_ = make_event(cudaEventDefault);
  Event stop_ = make_event(cudaEventDefault);
};

}  // namespace

Census find_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return {count, {}};
  if (status == cudaSuccess || status == cudaErrorNoDevice) return {0, cudaGetErrorString(cudaErrorNoDevice)};
  if (status != cudaErrorInsufficientDriver) {
    return {0, std::string("the NVIDIA driver does not start: ") + cudaGetErrorString(status), true};
  }
  // A missing driver and an old one give the same error, but a missing one has version 0.
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) return {0, "there is no NVIDIA driver"};
  return {0,
          "the NVIDIA driver is too old: it runs CUDA " + version_text(driver) +
              ", and this build has CUDA " + version_text(CUDART_VERSION) +
              "; update the driver, or build with an older CUDA",
          true};
}

std::string uuid_of(int device) {
  cudaDeviceProp properties{};
  AG_CUDA(cudaGetDeviceProperties(&properties, device));
  return {properties.uuid.bytes, sizeof properties.uuid.bytes};
}

std::unique_ptr<Backend> make_backend(int device, bool one_multiprocessor) {
  cudaDeviceProp properties{};
  cudaError_t status = cudaGetDeviceProperties(&properties, device);
  if (status == cudaSuccess) status = cudaSetDevice(device);
  if (status == cudaSuccess) status = probe_kernels();
  if (status != cudaSuccess) {
    throw UnusableDevice(std::string(properties.name) + " (sm_" +
                         std::to_string(10 * properties.major + properties.minor) +
                         ") cannot be used: " + cudaGetErrorString(status));
  }
  if (one_multiprocessor) properties.multiProcessorCount = 1;
  return std::make_unique<CudaBackend>(device, properties);
}

}  // namespace ag::cuda
