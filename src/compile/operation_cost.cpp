#include "compile/operation_cost.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>

#include "kernels/math/needed.h"
#include "kernels/math/taps.h"

namespace ag {
namespace {

double bytes_of(std::initializer_list<Tensor> tensors) {
  double bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor ? static_cast<double>(tensor.voxel_bytes()) : 0;
  return bytes;
}

// `input` is read anyway.
double epilogue_bytes(const ForwardEpilogue& epilogue, int pitch, const Tensor& input) {
  return bytes_of({epilogue.slope, epilogue.skip.data == input.data ? Tensor{} : epilogue.skip,
                   epilogue.output, epilogue.dropped}) +
         (epilogue.signs ? pitch : 0);
}

double epilogue_bytes(const BackwardEpilogue& epilogue, int pitch, const Tensor& input) {
  return bytes_of({epilogue.skip, epilogue.whole,
                   epilogue.output.data == input.data ? Tensor{} : epilogue.output, epilogue.slope,
                   epilogue.gated}) +
         (epilogue.signs ? pitch : 0);
}

int taps_in(const Stencil& stencil) {
  return kTaps - static_cast<int>(std::ranges::count(stencil.matrix, kUnusedTap));
}

double stencil_bytes(const Stencil& stencil) {
  const bool one_scale = stencil.here[0] == stencil.here[1];
  return sizeof(Link) + (stencil.here[0] ? sizeof(float) * (one_scale ? 1 : 3) : 0);
}

OperationCost cost(const Propagate& op) {
  const int inputs = op.input.channels;
  const int taps = taps_in(op.stencil);
  return {.kernel = "forward",
          .channels = fmt::format("{}>{}", inputs, op.outputs),
          .order = op.parts > 1 ? fmt::format("multiply by {} first", op.parts)
                   : taps == 1  ? "multiply"
                                : fmt::format("gather {} taps, multiply by {}", taps, op.stencil.matrices),
          .margin = op.margin,
          .bytes = bytes_of({op.input}) + stencil_bytes(op.stencil) +
                   epilogue_bytes(op.epilogue, pitch_of(op.outputs), op.input),
          .stencil = op.stencil,
          .tap_flops = taps > 1 ? 2.0 * inputs : 0,
          .matrix_flops = 2.0 * inputs * op.outputs};
}

OperationCost cost(const Backpropagate& op) {
  const math::BackwardSides sides = math::sides_of(op);
  const int taps = taps_in(op.stencil);
  const int products = op.epilogue.gated ? 2 : 1;
  const std::string gather =
      taps == 1 ? "" : fmt::format("gather the {}, ", sides.gathers_input ? "input" : "gradient");
  return {.kernel = "backward",
          .channels = fmt::format("{}>{}", op.input.channels, op.gradient.channels),
          .order = gather + (products == 2 ? "both gradients" : "weight gradient"),
          .bytes = bytes_of({op.input, op.gradient}) + stencil_bytes(op.stencil) +
                   epilogue_bytes(op.epilogue, op.input.pitch, op.input),
          .stencil = op.stencil,
          .tap_flops = taps > 1 ? 2.0 * sides.source.channels : 0,
          .matrix_flops = 2.0 * products * sides.source.channels * sides.other.channels};
}

template <class Epilogue>
OperationCost cost(const Transfer<Epilogue>& op) {
  const auto children = static_cast<double>(voxel_count(op.factor));
  const double sources = op.to_coarse ? children : 1 / children;
  const bool forward = std::is_same_v<Epilogue, ForwardEpilogue>;
  const double bytes =
      sources * bytes_of({op.input}) + epilogue_bytes(op.epilogue, result_of(op.epilogue).pitch, {});
  if (op.folds) {
    return {.kernel = std::string(op.to_coarse == forward ? "fold" : "unfold") + (forward ? "" : " backward"),
            .channels = fmt::format("{}>{}", op.input.channels, result_of(op.epilogue).channels),
            .bytes = bytes};
  }
  const bool copies =
      children == 1 && !op.to_coarse && !op.share && (op.grid == op.from || !op.epilogue.skip);
  const std::string name = op.to_coarse == forward ? "restrict" : "prolong";
  return {.kernel = copies    ? (op.grid == op.from ? "element-wise" : "trim")
                    : forward ? name
                              : name + " backward",
          .channels = std::to_string(op.input.channels),
          .flops = copies ? 0 : 2 * std::max(sources, 1.0) * op.input.channels,
          .bytes = bytes};
}

OperationCost moving(const char* kernel, double bytes) { return {.kernel = kernel, .bytes = bytes}; }

OperationCost over_parameters(const char* kernel, int64_t parameters, double arrays) {
  return moving(kernel, static_cast<double>(parameters) * arrays * sizeof(float));
}

OperationCost cost(const Crop& op) { return moving("crop", 2 * bytes_of({op.input, op.target})); }
OperationCost cost(const Resample& op) { return moving("resample", 2 * bytes_of({op.input, op.target})); }
OperationCost cost(const Blur& op) { return moving("blur", bytes_of({op.input, op.output})); }
OperationCost cost(const Perturb& op) { return moving("perturb", 2 * bytes_of({op.values})); }
OperationCost cost(const Connect& /*op*/) { return moving("connect", sizeof(Link)); }
OperationCost cost(const Tally& op) { return moving("tally", bytes_of({op.labels, op.target})); }
OperationCost cost(const DegreeScale& op) {
  return moving("degree scale", sizeof(Link) + bytes_of({op.scale}));
}
OperationCost cost(const SumDice& op) { return moving("dice sums", bytes_of({op.output, op.target})); }
OperationCost cost(const Loss& op) { return moving("loss", bytes_of({op.output, op.output, op.target})); }
OperationCost cost(const SumErrors& op) { return moving("errors", bytes_of({op.output, op.target})); }
OperationCost cost(const TallyLabels& op) { return moving("tally", bytes_of({op.output, op.target})); }
OperationCost cost(const Cast& op) { return moving("cast", bytes_of({op.from, op.to})); }
OperationCost cost(const Import& op) { return moving("import", 2 * bytes_of({op.epilogue.gated})); }
OperationCost cost(const Blank& /*op*/) { return moving("blank", 1); }
OperationCost cost(const AddGradients& op) { return over_parameters("add gradients", op.parameters, 3); }
OperationCost cost(const Accumulate& op) { return over_parameters("accumulate", op.parameters, 2); }
OperationCost cost(const Nesterov& op) { return over_parameters("momentum", op.parameters, 3); }
OperationCost cost(const Update& op) { return over_parameters("update", op.parameters, op.average ? 10 : 8); }

OperationCost cost(const Coarsen& op) {
  return moving("coarsen", 1 + (op.share ? sizeof(float) * static_cast<double>(voxel_count(op.factor)) : 0));
}

OperationCost cost(const Decode& op) {
  return moving("decode", bytes_of({op.output, op.labels}) + op.output.channels * bytes_of({op.planes}));
}

OperationCost cost(const Multiply& op) {
  return {.kernel = "orthogonalise", .order = fmt::format("{} small products", op.count), .flops = op.flops};
}

template <class... Kinds>
OperationCost cost(const std::variant<Kinds...>& operation) {
  return std::visit([](const auto& op) { return cost(op); }, operation);
}

}  // namespace

OperationCost::Work OperationCost::work_on(const PerGrid<Grid>& grids) const {
  const Grid& on = grids[grid.value_or(GridId::finest)];
  const double items =
      !grid ? 1 : std::min(math::Needed(on, margin).voxels(), static_cast<double>(on.voxels()));
  int taps = 0;
  std::bitset<kTaps> matrices;
  for (int tap = 0; tap < kTaps; ++tap) {
    if (!math::can_be_present(stencil, tap, on.extent)) continue;
    ++taps;
    matrices.set(stencil.matrix[tap]);
  }
  return {items * (flops + taps * tap_flops + static_cast<double>(matrices.count()) * matrix_flops),
          items * bytes};
}

OperationCost cost_of(const PlannedOperation& planned) {
  OperationCost found = cost(planned.operation);
  found.grid = planned.grid;
  return found;
}

}  // namespace ag
