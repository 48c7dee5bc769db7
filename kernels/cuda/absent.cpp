// What a build without nvcc links.
#include "kernels/cuda/cuda_backend.h"

namespace ag::cuda {

Census find_devices() { return {0, "this program was built without CUDA"}; }

std::string uuid_of(int /*device*/) { throw UnusableDevice(find_devices().why_none); }

std::unique_ptr<Backend> make_backend(int /*device*/, bool /*one_multiprocessor*/) {
  throw UnusableDevice(find_devices().why_none);
}

}  // namespace ag::cuda
