#include "kernels/cpu/cpu_backend.h"

#include "kernels/cpu/targets.h"

#include <hwy/targets.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <stdexcept>

#include "kernels/cpu/bind.h"
#include "kernels/cpu/host_limits.h"

namespace ag::cpu {
namespace {

std::string name_of(int64_t target) {
  switch (target) {
    case HWY_AVX3: return "avx512";
    case HWY_AVX2: return "avx2";
    case HWY_SSSE3: return "ssse3";
    default: return "neon";
  }
}

bool has_bf16([[maybe_unused]] int64_t target) {
#ifdef __x86_64__
  return target == HWY_AVX3 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

// Binding fixes the choice of target, so back ends with other targets can coexist. Better ones have lower
// bits.
struct OnlyTarget {
  explicit OnlyTarget(int64_t target) { hwy::DisableTargets(target - 1); }
  ~OnlyTarget() { hwy::DisableTargets(0); }
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, OpenMpParallel borrowed, int64_t target, bool is_best)
      : team_(threads, borrowed), target_(target), is_best_(is_best) {}

  std::string name() const override {
    const int threads = team_.threads();
    return "cpu (" + name_of(target_) + ", " + std::to_string(threads) +
           (threads == 1 ? " thread)" : " threads)");
  }

  bool shares_host_memory() const override { return true; }
  bool computes_in(Element element) const override { return element == Element::fp32 || has_bf16(target_); }
  size_t available_memory() const override { return usable_memory(); }
  Buffer allocate(size_t bytes) override { return allocate_pages(bytes); }

  Stager make_stager(size_t capacity) override {
    return [buffer = allocate(capacity)](size_t /*bytes*/, const auto& fill) {
      auto* bytes = static_cast<std::byte*>(buffer.get());
      fill(bytes);
      return bytes;
    };
  }

  // Not memcpy, which may not be given the null pointer of an empty array.
  void upload(void* to, const void* from, size_t bytes) override {
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }
  void download(void* to, const void* from, size_t bytes) override { upload(to, from, bytes); }

  Program compile(std::span<const Operation> operations, const Timer& timer) override {
    // Choosing a target asks the processor what it has, which takes longer than a layer on a small grid.
    std::optional<OnlyTarget> only;
    if (!is_best_) only.emplace(target_);
    std::vector<Program> kernels;
    for (const Operation& operation : operations) {
      kernels.push_back(std::visit([&](const auto& op) { return cpu::bind(op, team_); }, operation));
    }
    if (!timer) {
      return [kernels] {
        for (const Program& kernel : kernels) kernel();
      };
    }
    return [this, kernels, timer, seconds = std::vector<double>(kernels.size())]() mutable {
      for (size_t i = 0; i < kernels.size(); ++i) seconds[i] = time(kernels[i]);
      timer(seconds, 1);
    };
  }

  RoofTests roof_tests() override {
    const OnlyTarget only(target_);
    return bind_roof_tests(team_);
  }

  double time(const std::function<void()>& work) override {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  Team team_;
  int64_t target_;
  bool is_best_;  // and so the one that Highway takes anyway
};

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) names.push_back(name_of(target));
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::unique_ptr<Backend> make_backend(int threads, const std::string& instruction_set,
                                      OpenMpParallel borrowed) {
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (const int64_t target : targets) {
    if (name_of(target) == instruction_set)
      return std::make_unique<CpuBackend>(threads, borrowed, target, target == targets.front());
  }
  throw std::invalid_argument("this processor has no " + instruction_set);
}

}  // namespace ag::cpu
