#include "cluster/job.h"

#include <algorithm>

#include "base/error.h"
#include "base/module.h"
#include "base/ranks.h"

namespace ag::cluster {
namespace {

constexpr const char* kSwitch = "ANISOGRID_MPI";

// -1 if it is not set.
int number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text ? std::atoi(text) : -1;
}

// What a launcher's environment variables say about this process.
struct Launch {
  bool needs_mpi = false;
  const char* proof = nullptr;  // a variable that shows that there are other processes, if any does
};

Launch find_launch() {
  if (number_in(kSwitch) == 0) return {};
  // These come first, since mpirun may itself start its daemons with srun.
  for (const char* size : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"}) {
    if (number_in(size) >= 0) return {number_in(size) > 1, size};
  }
  // Only srun sets this. SLURM_NTASKS is also set for a plain command in a batch script.
  constexpr const char* kTasks = "SLURM_STEP_NUM_TASKS";
  const int pmix_rank = number_in("PMIX_RANK");
  if (number_in(kTasks) < 0) return {pmix_rank >= 0, pmix_rank > 0 ? "PMIX_RANK" : nullptr};
  // `srun --pty bash` gives its first task a shell, whose commands run only there.
  const bool is_typed = pmix_rank < 0 && number_in("SLURM_PTY_PORT") >= 0 && number_in("SLURM_PROCID") == 0;
  return {number_in(kTasks) > 1 && !is_typed, kTasks};
}

World* open_world() {
  // MPI's own plugins need its symbols to be global.
  const ModuleFunction open = load_module("mpi", kOpenCommunicator, ModuleSymbols::global);
  if (!open.address) {
    refuse(
        "this was started as an MPI job, but it was built without MPI or cannot load it ({}); to run each "
        "process by itself, set {}=0",
        open.error, kSwitch);
  }
  return reinterpret_cast<OpenCommunicator>(open.address)();
}

}  // namespace

void Job::join(std::span<char* const> words) {
  const Launch launch = find_launch();
  if (!launch.needs_mpi) return;
  world_.reset(open_world());
  // An MPI that does not know the launcher makes each process a job of its own, and all would do everything.
  if (launch.proof && size() == 1) {
    refuse(
        "this is one of several processes ({}={}), but MPI finds no others, so it does not know their "
        "launcher. Use the mpirun of the MPI that anisogrid was built with, or srun with an --mpi that suits "
        "it; to run each process by itself, set {}=0",
        launch.proof, number_in(launch.proof), kSwitch);
  }
  const auto commands = Ranks(this).all_gather(std::vector<std::string>(words.begin() + 1, words.end()));
  if (std::ranges::count(commands, commands.front()) != size()) {
    refuse("the ranks of this MPI job have different arguments; to run each process by itself, set {}=0",
           kSwitch);
  }
}

int Job::leave(const Outcome& own, const std::function<void(const std::string&)>& report) {
  if (world_ && !has_failed_) world_->largest(own.status);
  const std::vector<std::string> all = world_ ? world_->all_gather(pack(own)) : std::vector{pack(own)};
  Outcome first;
  for (size_t i = 0; i < all.size() && first.status == 0; ++i) {
    first = unpack<Outcome>(all[i]);
    if (first.status != 0 && rank() == 0)
      report(i > 0 ? fmt::format("rank {}: {}", i, first.message) : first.message);
  }
  // Only now, since the launcher kills the job as soon as a rank exits with a failure.
  world_.reset();
  return first.status;
}

World& Job::healthy_world() {
  if (!has_failed_) has_failed_ = world_->largest(0) != 0;
  if (has_failed_) throw OtherRankFailed();
  return *world_;
}

void Job::sum(std::span<float> values) {
  if (world_) healthy_world().sum(values);
}

std::vector<std::string> Job::all_gather(const std::string& bytes) {
  return world_ ? healthy_world().all_gather(bytes) : std::vector{bytes};
}

void Job::gather(const std::string& bytes, const std::function<void(std::string_view)>& take) {
  world_ ? healthy_world().gather(bytes, take) : take(bytes);
}

}  // namespace ag::cluster
