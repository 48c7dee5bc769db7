#include "compile/runtime.h"

#include <fmt/format.h>

#include "base/profiler.h"
#include "compile/operation_cost.h"

namespace ag {

Runtime::Runtime(Backend& backend, Network network, Element element, Profiler* profiler)
    : backend_(backend),
      network_(std::move(network)),
      element_(element),
      profiler_(profiler),
      workspace_(std::make_shared<Workspace>(backend)),
      weights_(keep_parameters()),
      sample_(workspace_->keep<Sample>(1)) {}

Runtime::Runtime(Runtime& whole, Network part, int first_level)
    : backend_(whole.backend_),
      network_(std::move(part)),
      element_(whole.element_),
      profiler_(whole.profiler_),
      first_level_(first_level),
      workspace_(whole.workspace_),
      weights_(whole.weights_),
      sample_(workspace_->keep<Sample>(1)) {}

Tensor Runtime::keep_parameters() {
  return {
      .data = workspace_->keep<float>(padded_count(network_.parameter_count())), .channels = 1, .pitch = 1};
}

void Runtime::write(const Tensor& parameters, std::span<const float> values) {
  backend_.upload(parameters.data, values.data(), values.size_bytes());
}

void Runtime::set_sample(Sample sample) {
  grids_ = network_.grids(sample.grid(), sample.counted);
  sample.grids = grids_.all;
  backend_.upload(sample_, &sample, sizeof sample);
}

Program Runtime::compile(std::span<const PlannedOperation> planned) {
  if (record_) record_->insert(record_->end(), planned.begin(), planned.end());
  std::vector<Operation> operations;
  operations.reserve(planned.size());
  for (const PlannedOperation& each : planned) operations.push_back(each.operation);
  return backend_.compile(operations, profile_timer(planned));
}

Timer Runtime::profile_timer(std::span<const PlannedOperation> planned) const {
  if (!profiler_) return {};
  std::vector<OperationCost> costs;
  std::vector<Profiler::KernelRun> kernels;
  for (const PlannedOperation& each : planned) {
    const OperationCost& cost = costs.emplace_back(cost_of(each));
    const int level = each.grid ? first_level_ + network_.grid_table()[*each.grid].level : 0;
    kernels.push_back({profiler_->kernel_number(
        fmt::format("{}{}{}{}", cost.kernel, cost.channels.empty() ? "" : " ", cost.channels,
                    level > 0 ? fmt::format(", level {}", level) : ""))});
  }
  return [this, costs, kernels](std::span<const double> seconds, int runs) mutable {
    for (size_t i = 0; i < costs.size(); ++i) {
      const auto [flops, bytes] = costs[i].work_on(grids_);
      kernels[i] = {kernels[i].kernel, seconds[i], flops, bytes};
    }
    profiler_->add_kernels(kernels, runs);
  };
}

}  // namespace ag
