#include "eager/grid_conv.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/limits.h"
#include "config/names.h"
#include "graph/nodes/activate.h"

namespace ag::eager {
namespace {

template <class Enum>
Enum named(std::string_view option, const std::string& name) {
  const auto all = names(Enum());
  const auto found = std::ranges::find(all, name);
  if (found == all.end()) refuse("{} is \"{}\"; expected one of {}", option, name, fmt::join(all, ", "));
  return static_cast<Enum>(found - all.begin());
}

int counted(std::string_view option, int64_t count, int most) {
  if (count < 1 || count > most) refuse("{} is {}; expected 1 to {}", option, count, most);
  return static_cast<int>(count);
}

}  // namespace

GridConv::GridConv(const GridConvOptions& options)
    : dilation(counted("dilation", options.dilation, kMostDilation)),
      activation(named<Activation>("activation", options.activation)) {
  ModelConfig model{.weights = named<Weights>("weights", options.weights),
                    .self = named<SelfTerm>("self_term", options.self_term),
                    .norm = named<Norm>("norm", options.norm)};
  for (int axis = 0; axis < 3; ++axis)
    model.boundary[axis] = named<Boundary>("boundary", options.boundary[axis]);
  periodic = model.periodic();
  layer = Layer::stencil(model, counted("in_channels", options.inputs, kMostChannels),
                         counted("out_channels", options.outputs, kMostChannels), options.axes);
  if (layer.axes() != options.axes)
    refuse("axes is \"{}\"; expected some of zyx, in that order", options.axes);
  if (options.axes.empty() && model.self != SelfTerm::root) {
    refuse("a layer without axes has only its self term, so self_term must be \"root\"");
  }
}

bool GridConv::needs_slope() const { return !nodes::Activate(activation).output_tells_slope(); }

}  // namespace ag::eager
