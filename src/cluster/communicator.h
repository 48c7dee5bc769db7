// What the program needs of MPI. That lives in a module of its own, so that a plain run never loads it.
#pragma once

#include "anisogrid/anisogrid.h"

namespace ag::cluster {

// All processes that the launcher has started.
class World : public anisogrid::Communicator {
 public:
  // Of the values that the ranks give.
  virtual int largest(int value) = 0;
};

using OpenCommunicator = World* (*)();
inline constexpr const char* kOpenCommunicator = "anisogrid_open_communicator";

}  // namespace ag::cluster
