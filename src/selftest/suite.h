#pragma once

#include "kernels/api/backend.h"
#include "selftest/cases.h"

namespace ag::selftest {

struct Verdict {
  std::string device;
  size_t passed = 0;
  std::vector<std::string> failures;
  std::string skipped;  // why no case was run
};

// Runs every case on every back end in each precision that it has, and compares each with the reference.
std::vector<Verdict> run_suite(const std::vector<std::unique_ptr<Backend>>& backends,
                               const std::vector<Case>& cases);

// Runs a model's kernels on a tiny grid on two back ends. Returns what differs, if anything.
std::string spot_check(Backend& tested, Backend& trusted, Case model, Element precision);

}  // namespace ag::selftest
