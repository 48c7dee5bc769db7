// What the engine needs from a device: memory, copies, and a way to replay a list of operations.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "kernels/api/operations.h"

namespace ag {

// Uninitialised back-end memory, aligned for any vector.
using Buffer = std::shared_ptr<void>;

// Lends back-end memory to work that is being enqueued. Work that is enqueued after its release may reuse it.
using Allocator = std::function<Buffer(size_t bytes)>;

// Replays compiled operations in order. It may return before they finish.
using Program = std::function<void()>;

// Has `fill` write `bytes` on the host, and returns where the back end will find them. They stay there for
// the programs that are run before the next call.
using Stager = std::function<const std::byte*(size_t bytes, const std::function<void(std::byte*)>& fill)>;

// Is told each operation's seconds as a run of a program ends. A GPU times only some runs, each of which
// stands for several.
using Timer = std::function<void(std::span<const double> seconds, int runs)>;

// Work that runs as fast as the device can, and its floating-point operations or bytes.
struct RoofTest {
  Program run;
  double amount = 0;
};

struct RoofTests {
  RoofTest arithmetic;
  RoofTest copy;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // One thread at a time may use a back end. Any but the one that made it calls this first.
  virtual void adopt_thread() {}

  // On a GPU, later copies and operations take their turns on this cudaStream_t of the caller's.
  virtual void use_stream(void* /*stream*/) {}

  virtual std::string name() const = 0;
  virtual bool shares_host_memory() const = 0;
  virtual bool computes_in(Element element) const = 0;
  virtual size_t available_memory() const = 0;
  virtual Buffer allocate(size_t bytes) = 0;

  // For data that is not kept on the device. A GPU takes twice the capacity, and copies while it computes.
  virtual Stager make_stager(size_t capacity) = 0;

  // Copies take their turn among programs. The host memory is free again when they return.
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, const void* from, size_t bytes) = 0;

  // The timer is optional.
  virtual Program compile(std::span<const Operation> operations, const Timer& timer) = 0;

  // For an operation whose arrays change from call to call. A GPU neither waits nor allocates by itself here,
  // so the caller may be capturing its stream.
  virtual void run_once(const Operation& operation, const Allocator& /*scratch*/) {
    compile({&operation, 1}, {})();
  }

  virtual RoofTests roof_tests() { return {}; }

  // The seconds from the start of `work` until the device has finished all that it asked for.
  virtual double time(const std::function<void()>& work) = 0;
};

}  // namespace ag
