// What the program needs of MPI. That lives in a module of its own, so that a plain run never loads it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace ag::cluster {

// Every rank makes the same calls in the same order, from its main thread.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual int largest(int value) = 0;
  virtual void sum(std::span<float> values) = 0;

  virtual std::vector<std::string> all_gather(const std::string& bytes) = 0;

  // Rank 0 takes each rank's bytes in turn. That must not throw.
  virtual void gather(const std::string& bytes, const std::function<void(std::string_view)>& take) = 0;
};

using OpenCommunicator = Communicator* (*)();
inline constexpr const char* kOpenCommunicator = "anisogrid_open_communicator";

}  // namespace ag::cluster
