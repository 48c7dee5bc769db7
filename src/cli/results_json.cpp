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

Json failures_of(std::span<const BatchFile> files) {
  Json failed = Json::array();
  for (const BatchFile& file : files) {
    if (!file.error.empty()) failed.push_back({{"file", file.path.string()}, {"error", file.error}});
  }
  return failed;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json json_of(const InspectedDataset& dataset) {
  const auto if_volume = [&](const auto& value) { return dataset.problem.empty() ? Json(value) : Json(); };
  Json json{{"dataset", dataset.name},
            {"stored_shape", dataset.stored_shape},
            {"type", dataset.type},
            {"storage", dataset.storage},
            {"packing", dataset.packing},
            {"shape", if_volume(dataset.shape)},
            {"reason", dataset.problem.empty() ? Json() : Json(dataset.problem)},
            {"axes", if_volume(dataset.axes)},
            {"axes_from", if_volume(dataset.axes_source)},
            {"volumes", if_volume(std::max(dataset.frames, 1))},
            {"spacing_um", or_null(dataset.spacing)}};
  if (const auto& values = dataset.values) {
    json.update({{"min", values->low},
                 {"max", values->high},
                 {"mean", values->mean},
                 {"missing", values->missing},
                 {"labels", or_null(values->labels)}});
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

std::string as_json(const EvaluatedFiles& batch) {
  Json json = json_of(batch.evaluation.overall);
  for (const Scores& scores : batch.evaluation.volumes) {
    Json file{{"file", scores.name}};
    file.update(json_of(scores));
    json["files"].push_back(file);
  }
  json["failed"] = failures_of(batch.files);
  return dump(json);
}

std::string as_json(const PredictedFiles& batch) {
  Json json{{"files", Json::array()}, {"failed", failures_of(batch.files)}};
  for (size_t i = 0; i < batch.files.size(); ++i) {
    const BatchFile& file = batch.files[i];
    if (!file.error.empty()) continue;
    json["files"].push_back(
        {{"file", file.path.string()}, {"output", batch.outputs[i].string()}, {"skipped", file.skipped}});
  }
  return dump(json);
}

std::string as_json(const Inspection& inspection) {
  if (inspection.is_single) return dump(json_of(inspection.datasets.front()));
  Json json{{"datasets", Json::array()}};
  for (const InspectedDataset& dataset : inspection.datasets) json["datasets"].push_back(json_of(dataset));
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
