#pragma once

#include "anisogrid/anisogrid.h"
#include "base/pack.h"

namespace ag {

// The processes that share a piece of work, and typed messages between them. Without a communicator there is
// one process, and every call here is trivial.
class Ranks {
 public:
  Ranks() = default;
  explicit Ranks(anisogrid::Communicator* communicator) : communicator_(communicator) {}

  int rank() const { return communicator_ ? communicator_->rank() : 0; }
  int size() const { return communicator_ ? communicator_->size() : 1; }
  bool leads() const { return rank() == 0; }

  // Whether an item falls to this rank when items are dealt out in turn.
  bool is_mine(int64_t item) const { return item % size() == rank(); }

  // All ranks must make each of the following calls together.
  void wait_for_all() const { all_gather_bytes({}); }
  void sum(std::span<float> values) const;

  // Rank 0 takes each rank's bytes in turn, so it never holds them all.
  void gather(const std::string& bytes, const std::function<void(std::string_view)>& take) const;

  template <class T>
  std::vector<T> all_gather(const T& own) const {
    std::vector<T> all;
    for (const std::string& bytes : all_gather_bytes(pack(own))) all.push_back(unpack<T>(bytes));
    return all;
  }

  // Completes a list of which each rank has filled the items that are its own.
  template <class T>
  void complete(std::vector<T>& items) const {
    if (size() == 1) return;
    std::vector<T> own;
    for (size_t i = rank(); i < items.size(); i += size()) own.push_back(std::move(items[i]));
    std::vector<std::vector<T>> all = all_gather(own);
    for (size_t i = 0; i < items.size(); ++i) items[i] = std::move(all[i % all.size()][i / all.size()]);
  }

 private:
  std::vector<std::string> all_gather_bytes(const std::string& bytes) const;

  anisogrid::Communicator* communicator_ = nullptr;
};

// How a rank shares its machine with other ranks. The counts include the rank itself.
struct MachineShare {
  int local_rank = 0;  // its number among the ranks on this machine
  int local_ranks = 1;
  int core_sharers = 1;  // the ranks that may run on its cores
  int gpu_sharers = 0;   // the ranks that use its GPU; 0 until they have opened their devices
};

// All ranks must call this together.
MachineShare find_machine_share(const Ranks& ranks);

}  // namespace ag
