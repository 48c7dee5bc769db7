// Each command's result on standard output, for people or as JSON.
#pragma once

#include <fmt/format.h>

#include "cli/session.h"
#include "device/profile.h"
#include "experiment/init.h"
#include "experiment/sweep_ranking.h"
#include "inputs/inspect.h"
#include "predict/evaluate.h"
#include "predict/predict.h"
#include "selftest/suite.h"
#include "train/bench.h"
#include "train/explain.h"
#include "train/train.h"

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

std::string as_json(const InitResult& result);
std::string as_json(const TrainSummary& summary);
std::string as_json(const Ranking& ranking);
std::string as_json(const PredictedFiles& batch);
std::string as_json(const Inspection& inspection);
std::string as_json(const Explanation& explanation);
std::string as_json(const BenchResult& result);
std::string as_json(const std::vector<selftest::Verdict>& verdicts);

// A result's JSON, with the profile as one more member.
std::string with_profile(const std::string& json, const ProfileTable& profile);

// In Chrome's trace event format.
std::string as_trace(const Profile& profile);

void print_json(const EvaluatedFiles& batch);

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
