#include "selftest/reference_tape.h"

namespace ag::reference {

Variable& Tape::constant(Values value, size_t channels) {
  Values gradient(value.size());
  return variables_.emplace_back(Variable{std::move(value), std::move(gradient), channels});
}

Variable& Tape::convolve(Variable& in, const std::vector<Edge>& edges, size_t voxels, Variable& parameters,
                         size_t weight, size_t bias, size_t outputs) {
  const size_t inputs = in.channels;
  Variable& out = constant(Values(voxels * outputs), outputs);
  // Calls term(coefficient, index of input, index of weight, index of output).
  const auto for_each_term = [=](const auto& term) {
    for (const Edge& edge : edges) {
      for (size_t i = 0; i < inputs; ++i) {
        for (size_t o = 0; o < outputs; ++o) {
          term(edge.coefficient, edge.from * inputs + i, weight + (edge.matrix * inputs + i) * outputs + o,
               edge.to * outputs + o);
        }
      }
    }
  };
  for (size_t o = 0; o < out.value.size(); ++o) out.value[o] = parameters.value[bias + o % outputs];
  for_each_term(
      [&](double c, size_t i, size_t w, size_t o) { out.value[o] += c * in.value[i] * parameters.value[w]; });
  backward_.emplace_back([=, &in, &out, &parameters] {
    for (size_t o = 0; o < out.value.size(); ++o) parameters.gradient[bias + o % outputs] += out.gradient[o];
    for_each_term([&](double c, size_t i, size_t w, size_t o) {
      in.gradient[i] += c * parameters.value[w] * out.gradient[o];
      parameters.gradient[w] += c * in.value[i] * out.gradient[o];
    });
  });
  return out;
}

Variable& Tape::carry(Variable& in, const std::vector<Edge>& edges, size_t voxels) {
  const size_t channels = in.channels;
  Values identity(channels * channels + channels);
  for (size_t c = 0; c < channels; ++c) identity[c * channels + c] = 1;
  return convolve(in, edges, voxels, constant(identity, 1), 0, channels * channels, channels);
}

Variable& Tape::move(Variable& in, const std::vector<Edge>& elements, size_t voxels, size_t channels) {
  Variable& out = constant(Values(voxels * channels), channels);
  for (const Edge& element : elements) out.value[element.to] = in.value[element.from];
  backward_.emplace_back([&in, &out, elements] {
    for (const Edge& element : elements) in.gradient[element.from] += out.gradient[element.to];
  });
  return out;
}

Variable& Tape::map(Variable& in, const std::function<std::pair<double, double>(double, size_t)>& function) {
  Variable& out = constant(in.value, in.channels);
  Values slopes(in.value.size());
  for (size_t i = 0; i < slopes.size(); ++i) std::tie(out.value[i], slopes[i]) = function(in.value[i], i);
  backward_.emplace_back([slopes = std::move(slopes), &in, &out] {
    for (size_t i = 0; i < slopes.size(); ++i) in.gradient[i] += slopes[i] * out.gradient[i];
  });
  return out;
}

Variable& Tape::add(Variable& a, Variable& b) {
  Variable& out = map(a, [&](double x, size_t i) { return std::pair(x + b.value[i], 1.0); });
  backward_.emplace_back([&b, &out] {
    for (size_t i = 0; i < b.gradient.size(); ++i) b.gradient[i] += out.gradient[i];
  });
  return out;
}

void Tape::rewind() {
  for (; !backward_.empty(); backward_.pop_back()) backward_.back()();
}

}  // namespace ag::reference
