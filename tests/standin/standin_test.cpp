// What only the stand-in can show.
#include "standin.h"

#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../unit/eager_trial.h"
#include "../unit/rig.h"
#include "kernels/cuda/cuda_backend.h"
#include "selftest/trial.h"

namespace ag::test {
namespace {

// Restores the settings at the end of a test.
struct KeptSettings {
  ~KeptSettings() { standin::settings() = kept; }
  standin::Settings kept = standin::settings();
};

// In a process of its own, since a kernel that lacks a barrier may do anything.
bool passes(const selftest::Trial& trial, const selftest::Results& expected) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    _exit(selftest::compare(trial.run(*cuda::make_backend(0), Element::fp32), expected, Element::fp32).empty()
              ? 0
              : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace

TEST_SUITE_BEGIN("stand-in");

TEST_CASE_FIXTURE(KeptSettings, "removing any one barrier makes the case table's check fail") {
  selftest::Case tried{.inputs = 3, .outputs = 3, .extent = {6, 9, 11}};
  tried.config.model = {.channels = {17}, .activation = Activation::tanh};
  const selftest::Trial trial(tried);
  const selftest::Results expected = trial.expected();
  trial.run(*cuda::make_backend(0), Element::fp32);
  REQUIRE(standin::record().barriers.size() == 10);

  const auto passes_in_both_orders = [&] {
    return std::ranges::all_of(std::array{standin::Order::forward, standin::Order::reverse},
                               [&](standin::Order order) {
                                 standin::settings().order = order;
                                 return passes(trial, expected);
                               });
  };
  REQUIRE(passes_in_both_orders());
  for (const std::string& barrier : standin::record().barriers) {
    standin::settings().removed_barrier = barrier;
    CHECK_MESSAGE(!passes_in_both_orders(), barrier);
  }
}

TEST_CASE("steps on volumes of differing shapes replay two graphs, and neither wait nor allocate") {
  Random random{1};
  const std::vector volumes{random_block(busy_case({4, 5, 6}), random),
                            random_block(busy_case({2, 9, 3}), random)};
  const auto gpu = cuda::make_backend(0);
  Rig rig(*gpu, busy_case({}), volumes, volumes[0].extent);
  const std::array resident{Volume{.extent = volumes[0].extent}, Volume{.extent = volumes[1].extent}};
  for (size_t i = 0; i < resident.size(); ++i)
    rig.feeder.make_resident(resident[i], [&](const Box& box, Block& part) { part.crop(volumes[i], box); });
  const standin::Record before = standin::record();
  for (size_t step = 0; step < 4; ++step) {
    Sample sample = rig.feeder.sample(resident[step % 2], Box{.extent = resident[step % 2].extent});
    sample.opens_batch = true;
    rig.training.add_sample(sample);
    rig.training.update(0.01);
  }
  CHECK(standin::record().graph_launches == before.graph_launches + 2 * 4);
  CHECK(standin::record().host_waits == before.host_waits);
  CHECK(standin::record().allocations == before.allocations);
  CHECK(std::isfinite(rig.training.take_losses().back()));
}

// The stand-in aborts at a wait or an allocation during a capture, and work on another stream would be lost.
TEST_CASE("a layer's passes can be captured on the caller's stream") {
  const auto gpu = cuda::make_backend(0);
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  gpu->use_stream(stream);
  GuardedExecutor guarded(*gpu);
  Random random{1};
  const EagerCase tried{.model = {.weights = Weights::shared, .activation = Activation::gelu},
                        .inputs = 70,
                        .outputs = 2,
                        .samples = 2,
                        .extent = {3, 4, 5},
                        .masked = true};
  const EagerTrial trial(tried, guarded.memory(), random);
  constexpr size_t kArenaBytes = size_t{4} << 20U;
  const Buffer arena = guarded.memory().allocate(kArenaBytes);

  size_t used = 0;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  trial.run(guarded.executor, [&](size_t bytes) {
    const size_t first = std::exchange(used, used + round_up<size_t>(bytes, 256));
    return Buffer(arena, static_cast<std::byte*>(arena.get()) + first);
  });
  cudaGraph_t graph = nullptr;
  cudaStreamEndCapture(stream, &graph);
  REQUIRE(used <= kArenaBytes);
  CHECK(trial.difference() != "");
  cudaGraphLaunch(graph, stream);
  CHECK(trial.difference() == "");
  cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
}

TEST_CASE_FIXTURE(KeptSettings, "the order in which threads and blocks run never changes a bit") {
  const selftest::Trial trial(busy_case({5, 9, 11}));
  const auto results_in = [&](standin::Order order) {
    standin::settings().order = order;
    return trial.run(*cuda::make_backend(0), Element::fp32);
  };
  CHECK(results_in(standin::Order::forward) == results_in(standin::Order::reverse));
}

TEST_SUITE_END();

}  // namespace ag::test
