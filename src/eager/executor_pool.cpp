#include "eager/executor_pool.h"

#include <utility>

#include "base/error.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cuda/cuda_backend.h"

namespace ag::eager {
namespace {

std::unique_ptr<Backend> open_backend(const Place& place, OpenMpParallel borrowed) {
  if (!place.gpu) return cpu::make_backend(place.threads, cpu::instruction_sets().front(), borrowed);
  const cuda::Census census = cuda::find_devices();
  if (census.devices == 0) refuse("the layer cannot run on cuda:{}: {}", *place.gpu, census.why_none);
  try {
    return cuda::make_backend(*place.gpu);
  } catch (const cuda::UnusableDevice& error) {
    refuse("the layer cannot run on cuda:{}: {}", *place.gpu, error.what());
  }
}

}  // namespace

std::shared_ptr<Executor> ExecutorPool::lend(const Place& place) {
  const Key key{place.gpu, place.gpu ? 0 : place.threads};
  std::unique_ptr<Executor> executor = take_idle(key);
  if (!executor) executor = std::make_unique<Executor>(open_backend(place, borrowed_));
  executor->backend().adopt_thread();
  executor->backend().use_stream(place.stream);
  return {executor.release(), [this, key](Executor* used) {
            const std::scoped_lock lock(mutex_);
            idle_.emplace(key, used);
          }};
}

void ExecutorPool::clear() {
  const std::scoped_lock lock(mutex_);
  abandon_if_forked();
  idle_.clear();
}

std::unique_ptr<Executor> ExecutorPool::take_idle(const Key& key) {
  const std::scoped_lock lock(mutex_);
  abandon_if_forked();
  auto found = idle_.extract(key);
  return found ? std::move(found.mapped()) : nullptr;
}

// A child has none of its parent's threads, so ending an executor there would wait for ever.
void ExecutorPool::abandon_if_forked() {
  const pid_t process = getpid();
  if (std::exchange(process_, process) == process) return;
  for (auto& [key, executor] : idle_) static_cast<void>(executor.release());
  idle_.clear();
}

}  // namespace ag::eager
