#include "selftest/suite.h"

#include "selftest/trial.h"

namespace ag::selftest {

std::vector<Verdict> run_suite(const std::vector<std::unique_ptr<Backend>>& backends,
                               const std::vector<Case>& cases) {
  std::vector<Verdict> verdicts(backends.size());
  for (const Case& tried : cases) {
    const Trial trial(tried);
    const Results expected = trial.expected();
    for (size_t i = 0; i < backends.size(); ++i) {
      verdicts[i].device = backends[i]->name();
      const std::string difference = compare(trial.run(*backends[i], Element::fp32), expected, Element::fp32);
      if (difference.empty()) {
        ++verdicts[i].passed;
      } else {
        verdicts[i].failures.push_back(tried.describe() + ": " + difference);
      }
    }
  }
  return verdicts;
}

}  // namespace ag::selftest
