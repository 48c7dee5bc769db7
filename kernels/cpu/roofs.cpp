// The most that the team's cores can do: multiply-adds in registers, and a copy far larger than their caches.
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/roofs.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/bind.h"
#include "kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {
namespace {

constexpr int kChains = 12;  // enough to hide the latency, and few enough for 16 registers
constexpr int kRounds = 1 << 18;

void multiply_add(float* scratch) {
  const Vector factor = hn::Set(Floats(), 0.5F);
  const Vector addend = hn::Set(Floats(), 1.0F);
  Vector sums[kChains];
#pragma GCC unroll 12
  for (int i = 0; i < kChains; ++i) sums[i] = hn::Iota(Floats(), static_cast<float>(i));
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = hn::MulAdd(sum, factor, addend);
  }
#pragma GCC unroll 12
  for (int i = 0; i < kChains; ++i) hn::Store(sums[i], Floats(), scratch + i * kLanes);
}

RoofTest bind_arithmetic_test(Team& team) {
  const int tasks = 8 * team.threads();
  team.reserve(0, size_t{kChains} * kLanes);
  return {
      [tasks, &team] { team.run(tasks, [](int64_t /*task*/, float* scratch) { multiply_add(scratch); }); },
      2.0 * kChains * kLanes * kRounds * tasks};
}

RoofTest bind_copy_test(Team& team) {
  constexpr int64_t kFloats = 1 << 25;
  const Buffer buffer = allocate_pages(2 * kFloats * sizeof(float));
  std::fill_n(static_cast<float*>(buffer.get()), kFloats, 1.0F);
  const auto copy = [buffer](int64_t task, float* /*scratch*/) HWY_ATTR {
    auto* floats = static_cast<float*>(buffer.get());
    const Range part = part_of(kFloats, kMostTasks, task);
    for (int64_t i = part.begin; i < part.end; i += kLanes) {
      hn::Stream(hn::Load(Floats(), floats + i), Floats(), floats + kFloats + i);
    }
    hwy::FlushStream();
  };
  return {[copy, &team] { team.run(kMostTasks, copy); }, 2.0 * kFloats * sizeof(float)};
}

RoofTests bind_tests(Team& team) { return {bind_arithmetic_test(team), bind_copy_test(team)}; }

}  // namespace
}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ag::cpu {

HWY_EXPORT(bind_tests);

RoofTests bind_roof_tests(Team& team) { return HWY_DYNAMIC_DISPATCH(bind_tests)(team); }

}  // namespace ag::cpu
#endif
