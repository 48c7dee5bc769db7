// Reverse-mode differentiation of the few operations that the reference is made of.
#pragma once

#include <deque>
#include <functional>

#include "selftest/reference.h"

namespace ag::reference {

struct Variable {
  Values value;
  Values gradient;
  size_t channels;
};

class Tape {
 public:
  Variable& constant(Values value, size_t channels);

  // out[to] += coefficient * in[from] @ weight[matrix], plus the bias, with both taken from `parameters`.
  Variable& convolve(Variable& in, const std::vector<Edge>& edges, size_t voxels, Variable& parameters,
                     size_t weight, size_t bias, size_t outputs);

  // out[to] += coefficient * in[from], for an output of this many voxels.
  Variable& carry(Variable& in, const std::vector<Edge>& edges, size_t voxels);

  // out[to] = in[from], for single elements. The others of the output are zero.
  Variable& move(Variable& in, const std::vector<Edge>& elements, size_t voxels, size_t channels);

  // `function` returns an element's value and slope, given the element and its index.
  Variable& map(Variable& in, const std::function<std::pair<double, double>(double, size_t)>& function);

  Variable& add(Variable& a, Variable& b);

  // Carries the gradients that have been set back to every variable.
  void rewind();

 private:
  std::deque<Variable> variables_;
  std::vector<std::function<void()>> backward_;
};

}  // namespace ag::reference
