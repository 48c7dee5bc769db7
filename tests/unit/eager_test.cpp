#include <set>
#include <thread>

#include "base/error.h"
#include "eager/executor_pool.h"
#include "eager/memory_cache.h"
#include "eager_trial.h"

namespace ag::test {
namespace {

// The first 36 numbers give every weights, self term and norm.
EagerCase random_eager_case(int number, Random& random) {
  const auto width = [&] { return random.pick({1, 2, 3, 4, 5, 8, 13, 16, 20, 32, 40}); };
  const auto layout = [&] { return static_cast<ArrayLayout>(random.below(4)); };
  EagerCase tried{.model = {.weights = static_cast<Weights>(number % 3),
                            .self = static_cast<SelfTerm>(number / 3 % 3),
                            .norm = static_cast<Norm>(number / 9 % 4),
                            .activation = static_cast<Activation>(number % 5),
                            .dilation = {random.pick({1, 1, 2, 3})}},
                  .axes = number < 36 ? "zyx" : random.pick({"yx", "z", "zx"}),
                  .inputs = width(),
                  .outputs = width(),
                  .samples = random.pick({1, 1, 2, 3}),
                  .extent = random.pick<Extent>({{3, 4, 4}, {1, 5, 7}, {2, 1, 27}, {5, 4, 3}, {1, 1, 1}}),
                  .masked = random.chance(0.4),
                  .has_bias = random.chance(0.8),
                  .wants_input_gradient = random.chance(0.8),
                  .element = random.pick({Element::fp32, Element::fp32, Element::bf16}),
                  .input_layout = layout(),
                  .gradient_layout = layout()};
  for (Boundary& boundary : tried.model.boundary)
    boundary = random.pick({Boundary::open, Boundary::periodic});
  tried.input_element = random.chance(0.7) ? tried.element : random.pick({Element::fp32, Element::bf16});
  if (number >= 36 && tried.model.self == SelfTerm::root && tried.model.weights == Weights::axis)
    tried.axes = "";
  return tried;
}

// Returns the bytes that the layer asked for.
size_t check_eager(const EagerCase& tried, GuardedExecutor& guarded, Random& random) {
  const EagerTrial trial(tried, guarded.memory(), random);
  size_t allocated = 0;
  trial.run(guarded.executor, [&](size_t bytes) {
    allocated += bytes;
    return guarded.memory().allocate(bytes);
  });
  CHECK(trial.difference() == "");
  return allocated;
}

TEST_CASE("a layer on the caller's arrays matches the reference" * doctest::test_suite("backend")) {
  for (const std::unique_ptr<Backend>& backend : every_backend()) {
    GuardedExecutor guarded(*backend);
    Random random{16};
    for (int number = 0; number < 54; ++number) {
      INFO(backend->name(), ", case ", number);
      check_eager(random_eager_case(number, random), guarded, random);
    }
    CHECK(guarded.memory().intact());
  }
}

TEST_CASE("a layer copies no padded tensor, and keeps a grid's geometry") {
  const auto backend = best_cpu();
  GuardedExecutor guarded(*backend);
  Random random{1};
  EagerCase tried{.model = {.activation = Activation::none},
                  .inputs = 13,
                  .outputs = 20,
                  .extent = {5, 7, 11},
                  .input_layout = ArrayLayout::padded,
                  .gradient_layout = ArrayLayout::padded};
  const size_t first = check_eager(tried, guarded, random);
  CHECK(first == 2 * sizeof(Grid) + padded_count(5 * 7 * 11) * (sizeof(Link) + sizeof(float)));
  CHECK(check_eager(tried, guarded, random) == 2 * sizeof(Grid));

  // The same voxels in all, so only the cache's key tells these from the first.
  tried.model.boundary[1] = Boundary::periodic;
  CHECK(check_eager(tried, guarded, random) == first);
  tried.samples = 5;
  tried.extent[0] = 1;
  CHECK(check_eager(tried, guarded, random) == first);

  // One seed gives one mask.
  tried.masked = true;
  const auto check_with_mask = [&](uint64_t seed) {
    Random own{seed};
    return check_eager(tried, guarded, own);
  };
  const size_t masked = check_with_mask(1);
  CHECK(check_with_mask(2) == masked);
  CHECK(check_with_mask(1) == masked - (first - 2 * sizeof(Grid)));
}

TEST_CASE("a layer is right where its tensors are too large for the cache") {
  const auto backend = best_cpu();
  GuardedExecutor guarded(*backend);
  Random random{2};
  const ModelConfig model{.weights = Weights::shared, .activation = Activation::relu};
  check_eager({.model = model, .axes = "x", .inputs = 33, .outputs = 1, .extent = {1, 1, 88'001}}, guarded,
              random);
  CHECK(guarded.memory().intact());
}

TEST_CASE("a layer refuses options and shapes that it does not have") {
  const auto error_for = [](const eager::GridConvOptions& options) {
    return input_error_of([&] { return eager::GridConv(options); });
  };
  CHECK(error_for({1, 1}) == "");
  CHECK(error_for({1, 0}) == "out_channels is 0; expected 1 to 4096");
  CHECK(error_for({1, 1, "axes"}) == "weights is \"axes\"; expected one of shared, axis, direction");
  CHECK(error_for({.inputs = 1, .outputs = 1, .axes = "xy"}).starts_with("axes is"));
  CHECK(error_for({.inputs = 1, .outputs = 1, .axes = ""}).starts_with("a layer without axes"));
  for (const int64_t samples : {int64_t{0}, int64_t{2}, INT64_MAX}) {
    CHECK_THROWS_AS((eager::LayerCall{samples, {1024, 1024, 1024}}.result_bytes(1)), InputError);
  }
}

TEST_CASE("a pool lends each executor to one call at a time, and again afterwards") {
  eager::ExecutorPool pool;
  auto first = pool.lend({.threads = 2});
  const auto second = pool.lend({.threads = 2});
  CHECK(first != second);
  const eager::Executor* returned = first.get();
  first.reset();
  CHECK(pool.lend({.threads = 1})->backend().name().ends_with("1 thread)"));
  CHECK(pool.lend({.threads = 2}).get() == returned);
}

TEST_CASE("a memory cache reuses only free blocks, and keeps little beyond its peak") {
  constexpr size_t kBlock = size_t{1} << 20U;
  eager::MemoryCache cache;
  Buffer first = cache.allocate(kBlock);
  const Buffer second = cache.allocate(kBlock);
  const void* freed = first.get();
  CHECK(second.get() != freed);
  first.reset();
  CHECK(cache.idle_bytes() == kBlock);
  CHECK(cache.allocate(kBlock - 1000).get() == freed);
  for (size_t blocks = 2; blocks <= 40; ++blocks) {
    cache.allocate(blocks * kBlock);
    CHECK(cache.idle_bytes() + kBlock <= (blocks + 1) * kBlock * 3 / 2);
  }
  cache.clear();
  CHECK(cache.idle_bytes() == 0);
}

// An OpenMP runtime may give fewer threads than it is asked for.
void all_but_one_thread(void (*work)(void*), void* data, unsigned threads, unsigned /*flags*/) {
  std::vector<std::jthread> team;
  while (team.size() + 1 < threads) team.emplace_back(work, data);
}

TEST_CASE("a thread pool runs its loops on borrowed threads alone") {
  ThreadPool pool(all_but_one_thread);
  for (int loop = 0; loop < 20; ++loop) {
    std::vector<int> runs(100);
    std::array<std::set<std::thread::id>, 4> users;
    pool.run(std::ssize(runs), 4, LoopSchedule::single, [&](int64_t begin, int64_t end, int thread) {
      users.at(thread).insert(std::this_thread::get_id());
      for (int64_t task = begin; task < end; ++task) ++runs[task];
    });
    CHECK(std::ranges::count(runs, 1) == std::ssize(runs));
    for (const auto& ids : users) CHECK((ids.size() <= 1 && !ids.contains(std::this_thread::get_id())));
  }
}

}  // namespace
}  // namespace ag::test
