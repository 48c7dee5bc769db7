// Links against either the CUDA back end or absent.cpp, and needs no CUDA header itself.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "kernels/api/backend.h"

namespace ag::cuda {

struct Census {
  int devices = 0;
  std::string why_none;
  bool driver_failed = false;  // one is installed, so the machine was meant to have a GPU
};

// Never throws, even on a machine with no driver.
Census find_devices();

// The same in every process that uses this card, unlike its number, which depends on CUDA_VISIBLE_DEVICES.
std::string uuid_of(int device);

class UnusableDevice : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws UnusableDevice for a GPU that is too old for this build, or that will not start.
// With `one_multiprocessor` it launches so few blocks that each loops even on a small grid, which is for
// tests.
std::unique_ptr<Backend> make_backend(int device, bool one_multiprocessor = false);

}  // namespace ag::cuda
