// Checked calls into the CUDA runtime, and owners for what they create.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>

namespace ag::cuda {

inline void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status) + ", in " + call);
  }
}

#define AG_CUDA(call) ::ag::cuda::check(call, #call)

// A destructor cannot throw, so a failure to release is ignored. A fault of the device itself also fails
// the next checked call.
template <auto kRelease>
struct Release {
  template <class T>
  void operator()(T* resource) const {
    static_cast<void>(kRelease(resource));
  }
};

template <class Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<kRelease>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using DeviceMemory = Owned<void*, cudaFree>;
using PinnedMemory = Owned<void*, cudaFreeHost>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  AG_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

inline Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  AG_CUDA(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

inline DeviceMemory allocate_on_device(size_t bytes) {
  void* memory = nullptr;
  AG_CUDA(cudaMalloc(&memory, std::max<size_t>(bytes, 1)));
  return DeviceMemory(memory);
}

inline PinnedMemory allocate_pinned(size_t bytes) {
  void* memory = nullptr;
  AG_CUDA(cudaMallocHost(&memory, bytes));
  return PinnedMemory(memory);
}

struct Launch {
  dim3 blocks;
  int threads;
  size_t shared_bytes = 0;
};

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Launch& shape, cudaStream_t stream,
            const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = shape.blocks;
  config.blockDim = dim3(shape.threads);
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = stream;
  AG_CUDA(cudaLaunchKernelEx(&config, kernel, arguments...));
}

}  // namespace ag::cuda
