#include "base/ranks.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace ag {

void Ranks::sum(std::span<float> values) const {
  if (size() > 1) communicator_->sum(values);
}

std::vector<std::string> Ranks::all_gather_bytes(const std::string& bytes) const {
  return size() > 1 ? communicator_->all_gather(bytes) : std::vector{bytes};
}

void Ranks::gather(const std::string& bytes, const std::function<void(std::string_view)>& take) const {
  if (size() == 1) return take(bytes);
  // The other ranks wait until their bytes have been received, so a failure is thrown only after that.
  std::exception_ptr failure;
  communicator_->gather(bytes, [&](std::string_view received) {
    try {
      if (!failure) take(received);
    } catch (...) {
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

MachineShare find_machine_share(const Ranks& ranks) {
  struct Place {
    std::array<char, 256> host;
    cpu_set_t cores;
  };
  Place own{};
  gethostname(own.host.data(), own.host.size() - 1);
  sched_getaffinity(0, sizeof own.cores, &own.cores);
  MachineShare found{.local_ranks = 0, .core_sharers = 0};
  int other = 0;
  for (Place& place : ranks.all_gather(own)) {
    const bool is_earlier = other++ < ranks.rank();
    if (place.host != own.host) continue;
    CPU_AND(&place.cores, &place.cores, &own.cores);
    found.local_rank += is_earlier ? 1 : 0;
    found.local_ranks += 1;
    found.core_sharers += CPU_COUNT(&place.cores) > 0 ? 1 : 0;
  }
  found.core_sharers = std::max(found.core_sharers, 1);
  return found;
}

}  // namespace ag
