// One case with its random data, ready to run on any back end and in the reference.
#pragma once

#include <map>

#include "compile/runtime.h"
#include "kernels/api/backend.h"
#include "selftest/cases.h"
#include "selftest/reference.h"

namespace ag::selftest {

// Named arrays: the predictions, the loss, each layer's gradients and so on.
using Results = std::map<std::string, reference::Values>;

class Trial {
 public:
  // The data is drawn so that the reference can judge a back end that computes in `element`.
  explicit Trial(Case tried, Element element = Element::fp32);

  const reference::Problem& problem() const { return problem_; }

  Results expected() const;
  Results run(Backend& backend, Element element) const;

 private:
  Results expected_of(const reference::Problem& problem) const;
  bool is_well_posed(Element element) const;
  void draw_data(uint64_t attempt);
  void draw_dropout();
  void add_gradients(Results& results, const reference::Values& gradient) const;
  void run_inference(Runtime& runtime, const Sample& sample, Results& results) const;
  void run_training(Runtime& runtime, const Sample& sample, Results& results) const;

  Case case_;
  Network network_;
  reference::Problem problem_;
};

// What differs by more than `slack` times what the element type's rounding explains; empty if nothing does.
std::string compare(const Results& actual, const Results& expected, Element element, double slack = 1);

}  // namespace ag::selftest
