#include "model/runtime.h"

#include <fmt/format.h>

#include "base/profiler.h"
#include "model/operation_cost.h"

namespace ag {
namespace {

class RehearsalBackend final : public Backend {
 public:
  std::string name() const override { return "none"; }
  bool shares_host_memory() const override { return true; }
  bool computes_in(Element /*element*/) const override { return true; }
  size_t available_memory() const override { return 0; }

  // Plans tell buffers apart by address, and point into the sample, so each gets room for that.
  Buffer allocate(size_t bytes) override {
    allocated += bytes;
    return std::make_shared<Sample>();
  }

  Stager make_stager(size_t /*capacity*/) override { return {}; }
  void upload(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void download(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  double time(const std::function<void()>& /*work*/) override { return 0; }

  Program compile(std::span<const Operation> operations, const Timer& /*timer*/) override {
    compiled.insert(compiled.end(), operations.begin(), operations.end());
    return {};
  }

  size_t allocated = 0;
  std::vector<Operation> compiled;
};

}  // namespace

Runtime::Runtime(Backend& backend, Network network, Element element)
    : backend_(backend),
      network_(std::move(network)),
      element_(element),
      workspace_(backend),
      weights_(keep_parameters()),
      sample_(workspace_.keep<Sample>(1)) {}

Tensor Runtime::keep_parameters() {
  return {
      .data = workspace_.keep<float>(padded_count(network_.parameter_count())), .channels = 1, .pitch = 1};
}

void Runtime::write(const Tensor& parameters, std::span<const float> values) {
  backend_.upload(parameters.data, values.data(), values.size_bytes());
}

void Runtime::set_sample(Sample sample) {
  sample.grids = grids_ = network_.grids(sample.grid(), sample.counted);
  backend_.upload(sample_, &sample, sizeof sample);
}

Program Runtime::compile(std::span<const Operation> operations) {
  if (!profiler::is_on()) return backend_.compile(operations, {});
  std::vector<OperationCost> costs;
  std::vector<profiler::KernelRun> kernels;
  for (const Operation& operation : operations) {
    const OperationCost& cost = costs.emplace_back(cost_of(operation));
    const int index = grid_index(cost.grid);
    const int level = index < kMostLevels ? index : network_.trims[index - kMostLevels].level;
    kernels.push_back({profiler::kernel_number(
        fmt::format("{}{}{}{}", cost.kernel, cost.channels.empty() ? "" : " ", cost.channels,
                    level > 0 ? fmt::format(", level {}", level) : ""))});
  }
  return backend_.compile(operations,
                          [this, costs, kernels](std::span<const double> seconds, int runs) mutable {
                            for (size_t i = 0; i < costs.size(); ++i) {
                              const auto [flops, bytes] = costs[i].work_on(grids_[grid_index(costs[i].grid)]);
                              kernels[i] = {kernels[i].kernel, seconds[i], flops, bytes};
                            }
                            profiler::add_kernels(kernels, runs);
                          });
}

size_t Runtime::memory_needed(const std::function<void(Runtime&)>& build) const {
  return rehearse(network_, element_,
                  [&](Runtime& trial, const std::vector<Operation>& /*compiled*/) { build(trial); });
}

size_t rehearse(const Network& network, Element element,
                const std::function<void(Runtime&, const std::vector<Operation>&)>& build) {
  RehearsalBackend backend;
  Runtime trial(backend, network, element);
  build(trial, backend.compiled);
  return backend.allocated;
}

}  // namespace ag
