#include <set>

#include "rig.h"
#include "selftest/guarded_backend.h"
#include "selftest/suite.h"
#include "selftest/trial.h"

namespace ag::test {

TEST_CASE("every back end passes the case table" * doctest::test_suite("backend")) {
  const std::vector<selftest::Case> cases = selftest::case_table(1, 2);
  for (const selftest::Verdict& verdict : selftest::run_suite(every_backend(), cases)) {
    for (const std::string& failure : verdict.failures) FAIL_CHECK((verdict.device + ": " + failure));
    CHECK(verdict.passed == cases.size());
  }
}

// Few enough for compute-sanitizer's slow tools, yet they reach each GPU kernel: every block width, narrow
// and wide gathers, partial sums in shared and in global memory, and the transfers.
TEST_CASE("a case for each kernel matches the reference" * doctest::test_suite("backend")) {
  selftest::Case wide{.inputs = 40, .outputs = 70, .extent = {3, 7, 11}};
  wide.config.model = {.channels = {64, 33}, .weights = Weights::direction, .activation = Activation::tanh};
  selftest::Case usual{.inputs = 4, .outputs = 4, .extent = {9, 10, 11}};
  usual.config.model = {.channels = {32, 32}, .activation = Activation::tanh};
  for (const selftest::Verdict& verdict :
       selftest::run_suite(every_backend(), {wide, usual, busy_case({9, 10, 11})})) {
    CHECK_MESSAGE(verdict.passed == 3, verdict.failures.at(0));
  }
}

TEST_CASE("the case table has every kind of layer") {
  std::set<std::tuple<Weights, SelfTerm, Norm>> kinds;
  std::set<std::tuple<Activation, bool, bool>> epilogues;
  for (const selftest::Case& tried : selftest::case_table(1, 2)) {
    const ModelConfig& model = tried.config.model;
    kinds.emplace(model.weights, model.self, model.norm);
    const bool skips =
        std::ranges::any_of(Network(model, tried.inputs, tried.outputs).graph().nodes,
                            [](const Node& node) { return node.kind->role() == Role::addition; });
    if (model.architecture == Architecture::gcn && !model.channels.empty()) {
      epilogues.emplace(model.activation, skips, model.dropout > 0);
    }
  }
  CHECK(kinds.size() == 3 * 3 * 4);
  CHECK(epilogues.size() == 5 * 2 * 2);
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
