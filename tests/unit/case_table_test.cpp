#include <set>

#include "selftest/guarded_backend.h"
#include "selftest/suite.h"
#include "selftest/trial.h"
#include "support.h"

namespace ag::test {

TEST_CASE("every back end passes the case table" * doctest::test_suite("backend")) {
  const std::vector<selftest::Case> cases = selftest::case_table(1, 2);
  for (const selftest::Verdict& verdict : selftest::run_suite(every_backend(), cases)) {
    for (const std::string& failure : verdict.failures) FAIL_CHECK((verdict.device + ": " + failure));
    CHECK(verdict.passed == cases.size());
  }
}

// These take the widest kernels, and partial sums too large for a GPU's shared memory.
TEST_CASE("wide layers and many classes match the reference" * doctest::test_suite("backend")) {
  selftest::Case tried{.inputs = 40, .outputs = 70, .extent = {3, 7, 11}};
  tried.config.model = {.channels = {64, 33}, .weights = Weights::direction, .activation = Activation::tanh};
  for (const selftest::Verdict& verdict : selftest::run_suite(every_backend(), {tried})) {
    CHECK_MESSAGE(verdict.passed == 1, verdict.failures.at(0));
  }
}

TEST_CASE("the case table has every kind of layer") {
  std::set<std::tuple<Weights, SelfTerm, Norm>> kinds;
  std::set<std::tuple<Activation, bool, bool>> tails;
  for (const selftest::Case& tried : selftest::case_table(1, 2)) {
    const ModelConfig& model = tried.config.model;
    kinds.emplace(model.weights, model.self, model.norm);
    const bool skips =
        std::ranges::any_of(Network(model, tried.inputs, tried.outputs).layers, &Layer::residual);
    if (!model.channels.empty()) tails.emplace(model.activation, skips, model.dropout > 0);
  }
  CHECK(kinds.size() == 3 * 3 * 4);
  CHECK(tails.size() == 5 * 2 * 2);
}

TEST_CASE("a comparison notices a small error and a NaN") {
  const selftest::Results expected{{"predictions", {1.0, -2.0}}};
  CHECK(selftest::compare({{"predictions", {1.0, -2.00001}}}, expected, Element::fp32).empty());
  CHECK_FALSE(selftest::compare({{"predictions", {1.0, -2.0001}}}, expected, Element::fp32).empty());
  CHECK_FALSE(selftest::compare({{"predictions", {NAN, -2.0}}}, expected, Element::fp32).empty());
}

TEST_CASE("guarded buffers start as NaN and notice a write on either side") {
  const auto cpu = best_cpu();
  for (const int outside : {-1, 4}) {
    selftest::GuardedBackend guarded(*cpu);
    auto* values = static_cast<float*>(guarded.allocate(4 * sizeof(float)).get());
    CHECK(std::isnan(values[0]));
    values[3] = 1;
    CHECK(guarded.intact());
    values[outside] = 1;
    CHECK_FALSE(guarded.intact());
  }
}

}  // namespace ag::test
