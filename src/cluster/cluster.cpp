#include "cluster/cluster.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.h"
#include "cluster/communicator.h"

namespace ag::cluster {
namespace {

constexpr const char* kSwitch = "ANISOGRID_MPI";

std::unique_ptr<Communicator> world;
Seat own_seat;
int alone = 0;
bool has_failed = false;  // some rank has, and all know

bool is_launched() {
  const auto number = [](const char* name) { return std::getenv(name) ? std::atoi(std::getenv(name)) : -1; };
  if (number(kSwitch) == 0) return false;
  for (const char* size : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (number(size) >= 0) return number(size) > 1;
  }
  return number("PMIX_RANK") >= 0 && number("SLURM_STEP_NUM_TASKS") != 1;
}

Communicator* open_world() {
  // The program's run path leads to the module. MPI's own plugins need its symbols to be global.
  void* module = dlopen("libanisogrid_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (!module) {
    refuse(
        "this was started as an MPI job, but it was built without MPI or cannot load it ({}); to run each "
        "process by itself, set {}=0",
        dlerror(), kSwitch);
  }
  return reinterpret_cast<OpenCommunicator>(dlsym(module, kOpenCommunicator))();
}

Seat find_seat() {
  struct Place {
    std::array<char, 256> host;
    cpu_set_t cores;
  };
  Place own{};
  gethostname(own.host.data(), own.host.size() - 1);
  sched_getaffinity(0, sizeof own.cores, &own.cores);
  Seat found{0, 0, 0};
  for (int other = 0; Place & place : all_gather(own)) {
    const bool is_earlier = other++ < rank();
    if (place.host != own.host) continue;
    CPU_AND(&place.cores, &place.cores, &own.cores);
    found = {found.local_rank + (is_earlier ? 1 : 0), found.local_ranks + 1,
             found.core_sharers + (CPU_COUNT(&place.cores) > 0 ? 1 : 0)};
  }
  found.core_sharers = std::max(found.core_sharers, 1);
  return found;
}

Communicator& healthy_world() {
  if (!has_failed) has_failed = world->largest(0) != 0;
  if (has_failed) throw OtherRankFailed();
  return *world;
}

}  // namespace

void join(std::span<char* const> words) {
  if (!is_launched()) return;
  world.reset(open_world());
  const auto commands = all_gather(std::vector<std::string>(words.begin() + 1, words.end()));
  if (std::ranges::count(commands, commands.front()) != size()) {
    refuse("the ranks of this MPI job have different arguments; to run each process by itself, set {}=0",
           kSwitch);
  }
  own_seat = find_seat();
}

int leave(const Outcome& own, const std::function<void(const std::string&)>& report) {
  if (world && !has_failed) world->largest(own.status);
  const std::vector<std::string> all = world ? world->all_gather(pack(own)) : std::vector{pack(own)};
  Outcome first;
  for (size_t i = 0; i < all.size() && first.status == 0; ++i) {
    first = unpack<Outcome>(all[i]);
    if (first.status != 0 && leads())
      report(i > 0 ? fmt::format("rank {}: {}", i, first.message) : first.message);
  }
  // Only now, since the launcher kills the job as soon as a rank exits with a failure.
  world.reset();
  return first.status;
}

int rank() { return world && alone == 0 ? world->rank() : 0; }
int size() { return world && alone == 0 ? world->size() : 1; }
const Seat& seat() { return own_seat; }

Alone::Alone() { ++alone; }
Alone::~Alone() { --alone; }

void wait_for_all() {
  if (size() > 1) healthy_world();
}

void sum(std::span<float> values) {
  if (size() > 1) healthy_world().sum(values);
}

std::vector<std::string> all_gather_bytes(const std::string& bytes) {
  return size() > 1 ? healthy_world().all_gather(bytes) : std::vector{bytes};
}

void gather(const std::string& bytes, const std::function<void(std::string_view)>& take) {
  if (size() == 1) return take(bytes);
  // The other ranks wait until theirs have been received.
  std::exception_ptr failure;
  healthy_world().gather(bytes, [&](std::string_view received) {
    try {
      if (!failure) take(received);
    } catch (...) {
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ag::cluster
