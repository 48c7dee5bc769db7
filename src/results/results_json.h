// Each command's result as JSON, which the command line prints and Python turns into a dict.
#pragma once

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

namespace ag {

std::string as_json(const InitResult& result);
std::string as_json(const TrainSummary& summary);
std::string as_json(const Ranking& ranking);
std::string as_json(const PredictedFiles& batch);
std::string as_json(const Inspection& inspection);
std::string as_json(const Model& model, const Inspection& of_its_file);
std::string as_json(const Explanation& explanation);
std::string as_json(const BenchResult& result);
std::string as_json(const std::vector<selftest::Verdict>& verdicts);

// A result's JSON, with the profile as one more member.
std::string with_profile(const std::string& json, const ProfileTable& profile);

// In Chrome's trace event format.
std::string as_trace(const Profile& profile);

// Passes the text to `write` in parts.
void write_json(const EvaluatedFiles& batch, const std::function<void(std::string_view)>& write);

}  // namespace ag
