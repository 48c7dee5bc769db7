#include <nlohmann/json.hpp>

#include "cli/results.h"
#include "config/names.h"

namespace ag::cli {
namespace {

using Json = nlohmann::ordered_json;

// NaN becomes null. File names need not be valid UTF-8.
std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json json_of(const ChannelScores& scores) {
  return {{"rmse", scores.rmse}, {"mae", scores.mae}, {"r2", scores.r2}};
}

Json json_of(const Scores& scores) {
  Json json{{"voxels", static_cast<int64_t>(scores.voxels)}};
  if (scores.classes.empty()) {
    json.update(json_of(scores.mean));
    for (const ChannelScores& channel : scores.channels) json["channels"].push_back(json_of(channel));
    return json;
  }
  json.update(
      {{"accuracy", scores.accuracy}, {"mean_dice", scores.mean_dice}, {"mean_iou", scores.mean_iou}});
  const auto count = std::ssize(scores.classes);
  auto row = scores.confusion.begin();
  for (const ClassScores& c : scores.classes) {
    json["classes"].push_back(
        {{"label", c.label}, {"voxels", static_cast<int64_t>(c.voxels)}, {"dice", c.dice}, {"iou", c.iou}});
    json["confusion"].push_back(std::vector(row, row + count));
    row += count;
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
  for (const Scores& scores : evaluation.files) {
    Json file{{"file", scores.name}};
    file.update(json_of(scores));
    json["files"].push_back(file);
  }
  return dump(json);
}

std::string as_json(const std::vector<PredictedFile>& files) {
  Json json;
  for (const PredictedFile& file : files)
    json["files"].push_back({{"file", file.input.string()}, {"output", file.output.string()}});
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
