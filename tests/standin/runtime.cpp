// Device memory, streams, events and graphs.
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

using Task = std::function<void()>;

struct StandinGraph {
  std::vector<Task> tasks;
};

struct StandinStream {
  bool eager = false;
  std::deque<Task> queue;
  size_t finished = 0;
  std::optional<StandinGraph> capture;
};

struct StandinEvent {
  cudaStream_t stream = nullptr;
  size_t position = 0;  // how many of the stream's tasks it follows
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
};

namespace standin {
namespace {

constexpr size_t kArenaBytes = size_t{8} << 30U;
constexpr size_t kAlignment = 256;

struct Device {
  std::byte* arena = static_cast<std::byte*>(
      mmap(nullptr, kArenaBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::map<std::byte*, size_t> allocations;
  size_t used = 0;
  int openings = 0;
  std::set<cudaStream_t> streams;
  std::map<const void*, size_t> shared_limits;
};

Device& device() {
  static auto* const only = new Device;
  return *only;
}

// Device memory can be touched only while one of these lives.
class Opening {
 public:
  Opening() {
    if (device().openings++ == 0) mprotect(device().arena, kArenaBytes, PROT_READ | PROT_WRITE);
  }
  ~Opening() {
    if (--device().openings == 0) mprotect(device().arena, kArenaBytes, PROT_NONE);
  }
};

bool on_device(const void* pointer) {
  return pointer >= device().arena && pointer < device().arena + kArenaBytes;
}

size_t most_shared_bytes() { return settings().major < 8 ? size_t{64} << 10U : kMostSharedBytes; }

void run_until(cudaStream_t stream, size_t position) {
  if (!device().streams.contains(stream) || stream->finished >= position) return;
  const Opening opening;
  for (; stream->finished < position; ++stream->finished) {
    const Task task = std::move(stream->queue.front());
    stream->queue.pop_front();
    task();
  }
}

size_t end_of(cudaStream_t stream) { return stream->finished + stream->queue.size(); }

cudaError_t enqueue(cudaStream_t stream, Task task) {
  if (stream->capture) {
    stream->capture->tasks.push_back(std::move(task));
    return cudaSuccess;
  }
  stream->queue.push_back(std::move(task));
  if (stream->eager) run_until(stream, end_of(stream));
  return cudaSuccess;
}

void require_no_capture() {
  for (cudaStream_t stream : device().streams) {
    require(!stream->capture, "an allocation or a wait during a capture");
  }
}

cudaError_t host_wait(cudaStream_t stream, size_t position) {
  require_no_capture();
  ++record().host_waits;
  run_until(stream, position);
  return cudaSuccess;
}

void finish_everything() {
  for (cudaStream_t stream : device().streams) host_wait(stream, end_of(stream));
}

}  // namespace

Settings& settings() {
  static Settings only = [] {
    Settings given;
    if (const char* order = std::getenv("ANISOGRID_STANDIN_ORDER")) {
      given.order = order == std::string("reverse") ? Order::reverse : Order::forward;
    }
    if (const char* memory = std::getenv("ANISOGRID_STANDIN_MEMORY")) given.memory = std::stoull(memory);
    if (const char* major = std::getenv("ANISOGRID_STANDIN_MAJOR")) given.major = std::stoi(major);
    given.faulty = std::getenv("ANISOGRID_STANDIN_FAULTY") != nullptr;
    return given;
  }();
  return only;
}

Record& record() {
  static Record only;
  return only;
}

cudaError_t allow_shared(const void* kernel, int bytes) {
  device().shared_limits[kernel] = bytes;
  return static_cast<size_t>(bytes) <= most_shared_bytes() ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> thread) {
  const size_t shared_limit = device().shared_limits.emplace(kernel, 48 << 10).first->second;
  const dim3 blocks = config.gridDim;
  if (config.dynamicSmemBytes > shared_limit || config.blockDim.x - 1 >= 1024 || blocks.x == 0 ||
      blocks.y - 1 >= 65535) {
    return cudaErrorInvalidValue;
  }
  return enqueue(config.stream, [=, thread = std::move(thread)] {
    gridDim = blocks;
    blockDim = config.blockDim;
    for (unsigned turn = 0, count = blocks.x * blocks.y; turn < count; ++turn) {
      const unsigned index = settings().order == Order::forward ? turn : count - 1 - turn;
      blockIdx = {index % blocks.x, index / blocks.x};
      run_block(blockDim.x, config.dynamicSmemBytes, thread);
    }
  });
}

}  // namespace standin

// NOLINTBEGIN(readability-identifier-naming): CUDA's own names
using namespace standin;

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorMemoryAllocation ? "out of memory" : "invalid argument";
}

cudaError_t cudaDriverGetVersion(int* version) {
  const char* given = std::getenv("ANISOGRID_STANDIN_DRIVER");
  *version = given ? std::stoi(given) : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  *count = driver < CUDART_VERSION ? 0 : 1;
  return *count == 0 ? cudaErrorInsufficientDriver : cudaSuccess;
}

// Processes that are given different CUDA_VISIBLE_DEVICES have different cards.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"host stand-in", settings().major, 0, 1, most_shared_bytes(), {}};
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    std::string(visible).copy(properties->uuid.bytes, sizeof properties->uuid.bytes);
  }
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int /*device*/) { return cudaSuccess; }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = settings().memory;
  *free = *total - device().used;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  require_no_capture();
  Device& gpu = device();
  if (gpu.used + bytes > settings().memory) return cudaErrorMemoryAllocation;
  const auto room = [](size_t size) { return (size / kAlignment + 16) * kAlignment; };
  std::byte* place = gpu.allocations.empty()
                         ? gpu.arena + room(0)
                         : gpu.allocations.rbegin()->first + room(gpu.allocations.rbegin()->second);
  const Opening opening;
  ASAN_POISON_MEMORY_REGION(place - kAlignment, room(bytes));
  ASAN_UNPOISON_MEMORY_REGION(place, bytes);
  *memory = std::memset(place, 0xFF, bytes);
  gpu.allocations[place] = bytes;
  gpu.used += bytes;
  ++record().allocations;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  finish_everything();
  const auto freed = device().allocations.extract(static_cast<std::byte*>(memory));
  if (!freed) return cudaErrorInvalidValue;
  ASAN_POISON_MEMORY_REGION(memory, freed.mapped());
  device().used -= freed.mapped();
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  ++record().allocations;
  *memory = new std::byte[bytes];
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* memory) {
  finish_everything();
  delete[] static_cast<std::byte*>(memory);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool uploads = kind == cudaMemcpyHostToDevice;
  if (on_device(to) != uploads || on_device(from) == uploads) return cudaErrorInvalidValue;
  return enqueue(
      stream, [=] { std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to)); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return on_device(to) ? enqueue(stream, [=] { std::memset(to, value, bytes); }) : cudaErrorInvalidValue;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new StandinStream{.eager = settings().order == Order::reverse && !device().streams.empty()};
  device().streams.insert(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  finish_everything();
  device().streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return host_wait(stream, end_of(stream)); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return enqueue(stream, [recorded = *event] { run_until(recorded.stream, recorded.position); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new StandinEvent;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {stream, end_of(stream) + 1, std::make_shared<std::chrono::steady_clock::time_point>()};
  return enqueue(stream, [time = event->time] { *time = std::chrono::steady_clock::now(); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  require(stream->capture.has_value() == (flags == cudaEventRecordExternal),
          "an event that a graph would not time");
  *event = {stream, 0, std::make_shared<std::chrono::steady_clock::time_point>()};
  return enqueue(stream, [time = event->time] { *time = std::chrono::steady_clock::now(); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return host_wait(event->stream, event->position); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  *milliseconds = std::chrono::duration<float, std::milli>(*stop->time - *start->time).count();
  return stop->stream->finished >= stop->position ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int /*mode*/) {
  stream->capture.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = new StandinGraph(*stream->capture);
  stream->capture.reset();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new StandinGraph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  ++record().graph_launches;
  for (const Task& task : executable->tasks) enqueue(stream, task);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return cudaGraphDestroy(executable); }
// NOLINTEND(readability-identifier-naming)
