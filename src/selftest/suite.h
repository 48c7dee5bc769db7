#pragma once

#include "kernels/api/backend.h"
#include "selftest/cases.h"

namespace ag::selftest {

struct Verdict {
  std::string device;
  size_t passed = 0;
  std::vector<std::string> failures;
};

// Runs every case on every back end, and compares each with the reference.
std::vector<Verdict> run_suite(const std::vector<std::unique_ptr<Backend>>& backends,
                               const std::vector<Case>& cases);

}  // namespace ag::selftest
