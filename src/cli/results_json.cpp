#include <nlohmann/json.hpp>

#include "cli/results.h"
#include "config/names.h"

namespace ag::cli {
namespace {

using Json = nlohmann::ordered_json;

// NaN becomes null. File names need not be valid UTF-8.
std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json with_figures(Json json, double voxels, const Figures& figures) {
  json["voxels"] = static_cast<int64_t>(voxels);
  for (const Figure& figure : figures) json[figure.key] = figure.value;
  return json;
}

Json json_of(const Scores& scores) {
  Json json = with_figures({}, scores.voxels, scores.figures);
  const bool regress = scores.head == Head::linear;
  for (const PartScores& part : scores.parts) {
    json[regress ? "channels" : "classes"].push_back(
        with_figures({{regress ? "channel" : "label", part.label}}, part.voxels, part.figures));
  }
  for (auto row = scores.confusion.begin(); row != scores.confusion.end(); row += std::ssize(scores.parts)) {
    json["confusion"].push_back(std::vector<int64_t>(row, row + std::ssize(scores.parts)));
  }
  return json;
}

}  // namespace

std::string as_json(const TrainSummary& summary) {
  return dump({{"model", summary.model.string()},
               {"steps", summary.steps},
               {"saved_step", summary.saved_step},
               {"loss", summary.loss},
               {"seconds", summary.seconds},
               {"voxels_per_second", summary.voxels_per_second},
               {"validation", summary.validation ? json_of(*summary.validation) : Json()}});
}

std::string as_json(const Evaluation& evaluation) {
  Json json = json_of(evaluation.overall);
  for (const Scores& scores : evaluation.volumes) {
    Json file{{"file", scores.name}};
    file.update(json_of(scores));
    json["files"].push_back(file);
  }
  return dump(json);
}

std::string as_json(const std::vector<PredictedFile>& files) {
  Json json;
  for (const PredictedFile& file : files) {
    json["files"].push_back({{"file", file.input.string()}, {"output", file.output.string()}});
  }
  return dump(json);
}

std::string as_json(const BenchResult& result) {
  Json json{{"device", result.device}, {"precision", name_of(result.precision)}, {"model", result.model}};
  for (const auto& [name, timing] :
       {std::pair<std::string, Timing>{"forward", result.forward}, {"step", result.step}}) {
    json[name + "_ms"] = timing.median_ms;
    json[name + "_least_ms"] = timing.least_ms;
    json[name + "_most_ms"] = timing.most_ms;
    json[name + "_runs"] = timing.runs;
  }
  return dump(json);
}

std::string as_json(const std::vector<selftest::Verdict>& verdicts) {
  Json json;
  for (const selftest::Verdict& verdict : verdicts) {
    json["devices"].push_back({{"device", verdict.device},
                               {"passed", verdict.passed},
                               {"failures", verdict.failures},
                               {"skipped", verdict.skipped.empty() ? Json() : Json(verdict.skipped)}});
  }
  return dump(json);
}

}  // namespace ag::cli
