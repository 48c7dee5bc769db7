// Each command's result on standard output, for people or as JSON.
#pragma once

#include <fmt/format.h>

#include "cli/session.h"
#include "results/results_json.h"

namespace ag::cli {

std::string as_text(const InitResult& result);
std::string as_text(const TrainSummary& summary);
std::string as_text(const Ranking& ranking);
std::string as_text(const EvaluatedFiles& batch);
std::string as_text(const PredictedFiles& batch);
std::string as_text(const Inspection& inspection);
std::string as_text(const Explanation& explanation);
std::string as_text(const ProfileTable& profile);
std::string as_text(const BenchResult& result);
std::string as_text(const std::vector<selftest::Verdict>& verdicts);

inline void print_json(const EvaluatedFiles& batch) {
  write_json(batch, [](std::string_view part) { fmt::print("{}", part); });
}

template <class Result>
void print_json(const Result& result) {
  fmt::print("{}", as_json(result));
}

template <class Result>
void print(const Session& session, const Result& result, bool json) {
  if (!session.context.ranks.leads()) return;
  if (json) return print_json(result);
  fmt::print("{}", as_text(result));
}

}  // namespace ag::cli
