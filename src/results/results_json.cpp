#include "results/results_json.h"

#include "export/json.h"

#include "config/names.h"
#include "experiment/sweep_tables.h"
#include "export/model_card.h"

namespace ag {
namespace {

// NaN becomes null. File names need not be valid UTF-8.
std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json with_figures(Json json, double voxels, const Figures& figures) {
  json["voxels"] = static_cast<int64_t>(voxels);
  for (const Figure& figure : figures) {
    const bool is_whole = figure.is_count && !std::isnan(figure.value);
    json[figure.key] = is_whole ? Json(static_cast<int64_t>(figure.value)) : Json(figure.value);
  }
  return json;
}

Json json_of(const Scores& scores, Json json = {}) {
  json = with_figures(std::move(json), scores.voxels, scores.figures);
  const bool regress = scores.head == Head::linear;
  if (!regress) {
    json["hd95_unit"] = scores.length_unit == LengthUnit::none ? Json() : Json(unit_name(scores.length_unit));
    json["unlabelled"] = scores.coverage.unlabelled_share();
    json["sparse_labels"] = scores.coverage.is_sparse();
  }
  for (const PartScores& part : scores.parts) {
    Json own{{regress ? "channel" : "label", part.label}};
    if (!part.name.empty()) own["name"] = part.name;
    if (!std::isnan(part.persistence_rmse)) own["persistence_rmse"] = part.persistence_rmse;
    json[regress ? "channels" : "classes"].push_back(with_figures(own, part.voxels, part.figures));
  }
  for (const PartScores& region : scores.regions)
    json["regions"].push_back(with_figures({{"name", region.name}}, region.voxels, region.figures));
  const std::vector<double> confusion = scores.confusion();
  for (auto row = confusion.begin(); row != confusion.end(); row += std::ssize(scores.parts)) {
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

Json json_of(const InspectedDataset& dataset) {
  const auto if_volume = [&](const auto& value) { return dataset.problem.empty() ? Json(value) : Json(); };
  Json json{{"dataset", dataset.name},
            {"stored_shape", dataset.stored_shape},
            {"type", dataset.type},
            {"storage", dataset.storage},
            {"packing", dataset.packing},
            {"shape", if_volume(dataset.shape)},
            {"reason", unless_empty(dataset.problem)},
            {"axes", if_volume(dataset.axes)},
            {"axes_from", if_volume(dataset.axes_source)},
            {"volumes", if_volume(int64_t{std::max(dataset.samples, 1)} * std::max(dataset.steps, 1))},
            {"samples", dataset.samples > 0 ? Json(dataset.samples) : Json()},
            {"steps", dataset.steps > 0 ? Json(dataset.steps) : Json()},
            {"spacing", or_null(dataset.spacing)},
            {"spacing_um", or_null(dataset.spacing)}};
  if (!dataset.spacing && dataset.is_uncalibrated) json["spacing"] = Spacing{1, 1, 1};
  if (dataset.affine) {
    const storage::Affine affine = dataset.affine->in_unit(1000);
    for (int r = 0; r < 3; ++r)
      json["affine_mm"].push_back(
          {affine.steps[0][r], affine.steps[1][r], affine.steps[2][r], affine.origin[r]});
    if (affine.is_anatomical) json["orientation"] = storage::orientation_code(affine);
  }
  if (const auto& values = dataset.values) {
    json.update({{"min", values->low},
                 {"max", values->high},
                 {"mean", values->mean},
                 {"missing", values->missing},
                 {"labels", or_null(values->labels)}});
  }
  return json;
}

void add_roofs(Json& json, const Roofs& roofs) {
  json["roof_gflops"] = roofs.flops / 1e9;
  json["roof_gb_per_second"] = roofs.bytes / 1e9;
}

}  // namespace

std::string as_json(const InitResult& result) {
  const DataConfig& data = result.config.data;
  const std::optional<Extent>& patch = result.config.train.patch;
  Json json{{"config", result.path.string()},
            {"task", name_of(data.task)},
            {"training_files", result.training_files},
            {"validation_files", result.validation_files},
            {"validation_fraction", data.validation_fraction},
            {"input", data.input},
            {"target", data.target},
            {"mask", unless_empty(data.mask)},
            {"axes", unless_empty(data.axes)},
            {"classes", unless_empty(data.classes)},
            {"spacing", or_null(result.spacing)},
            {"normalize", name_of(data.normalize.value())},
            {"patch", patch == kWholeVolume ? Json("whole") : or_null(patch)}};
  if (data.lead > 0) json["lead"] = data.lead;
  if (!data.scalars.empty()) json["scalars"] = data.scalars;
  if (!data.channel_names.empty()) json["channel_names"] = data.channel_names;
  for (const auto& [label, name] : data.class_names) json["class_names"][std::to_string(label)] = name;
  for (const auto& [name, labels] : data.regions) json["regions"][name] = labels;
  json["ignore_label"] = or_null(data.ignore_label);
  return dump(json);
}

std::string as_json(const TrainSummary& summary) {
  return dump({{"model", summary.model.string()},
               {"steps", summary.steps},
               {"saved_step", summary.saved_step},
               {"loss", summary.loss},
               {"seconds", summary.seconds},
               {"voxels_per_second", summary.voxels_per_second},
               {"validation", summary.validation ? json_of(*summary.validation) : Json()}});
}

std::string as_json(const Ranking& ranking) {
  Json json{{"metric", ranking.metric.key},
            {"finished", ranking.count(RunOutcome::Status::finished)},
            {"failed", ranking.count(RunOutcome::Status::failed)}};
  for (const RankedSetting& setting : ranking.settings) {
    Json row{{"values", Json::object()},
             {"mean", setting.mean},
             {"deviation", setting.deviation},
             {"min", setting.low},
             {"max", setting.high}};
    for (size_t i = 0; i < ranking.keys.size(); ++i) {
      // Every value in TOML is JSON too, except a table, which stays text.
      const std::string& value = setting.values[i];
      row["values"][ranking.keys[i]] = value.empty()            ? Json()
                                       : value.starts_with('{') ? Json(value)
                                                                : Json::parse(value);
    }
    for (const auto& [run, outcome, score] : setting.runs) {
      row["runs"].push_back({{"folder", (ranking.folder / run.folder).string()},
                             {"seed", run.seed},
                             {"fold", or_null(run.fold)},
                             {"status", status_name(outcome.status)},
                             {"score", score},
                             {"error", unless_empty(outcome.error)}});
    }
    json["ranking"].push_back(row);
  }
  return dump(json);
}

// A volume at a time, since each has a confusion matrix, and all of them together may outgrow the memory.
void write_json(const EvaluatedFiles& batch, const std::function<void(std::string_view)>& write) {
  const auto write_indented = [&](const Json& json, std::string_view indent) {
    const std::string text = dump(json);
    std::string indented;
    for (const char letter : std::string_view(text).substr(0, text.size() - 1)) {
      indented += letter;
      if (letter == '\n') indented += indent;
    }
    write(indented);
  };
  const Evaluation& evaluation = batch.evaluation;
  {
    Json json = json_of(evaluation.overall());
    for (const auto& [lead, seconds, scores] : batch.rollout)
      json["rollout"].push_back(json_of(scores, {{"lead", lead}, {"lead_seconds", or_null(seconds)}}));
    const std::string overall = dump(json);
    write(overall.substr(0, overall.rfind("\n}")) + ",\n  \"files\": [");
  }
  for (size_t i = 0; i < evaluation.volumes(); ++i) {
    const Scores scores = evaluation.volume(i);
    write(i > 0 ? ",\n    " : "\n    ");
    write_indented(json_of(scores, {{"file", scores.name}}), "    ");
  }
  write("\n  ],\n  \"failed\": ");
  write_indented(failures_of(batch.files), "  ");
  write("\n}\n");
}

std::string as_json(const PredictedFiles& batch) {
  Json json{{"files", Json::array()}, {"failed", failures_of(batch.files)}};
  for (size_t i = 0; i < batch.files.size(); ++i) {
    const BatchFile& file = batch.files[i];
    if (!file.error.empty()) continue;
    json["files"].push_back(
        {{"file", file.path.string()}, {"output", batch.outputs[i].string()}, {"skipped", file.skipped}});
    if (!batch.extras[i].empty())
      json["files"].back()[batch.formats[i].spread ? "spread" : "probabilities"] = batch.extras[i].string();
  }
  return dump(json);
}

std::string as_json(const Inspection& inspection) {
  if (inspection.is_single) {
    Json json = json_of(inspection.datasets.front());
    if (!inspection.others.empty()) json["other_datasets"] = inspection.others;
    return dump(json);
  }
  Json json{{"datasets", Json::array()}};
  for (const InspectedDataset& dataset : inspection.datasets) json["datasets"].push_back(json_of(dataset));
  if (!inspection.groups.empty()) json["groups"] = inspection.groups;
  if (!inspection.found_axes.empty()) json["found_axes"] = inspection.found_axes;
  return dump(json);
}

std::string as_json(const Model& model, const Inspection& of_its_file) {
  Json json;
  for (const auto& [key, value] : card_members(model)) json[key] = Json::parse(value);
  for (const InspectedDataset& dataset : of_its_file.datasets) json["datasets"].push_back(json_of(dataset));
  return dump(json);
}

std::string as_json(const Explanation& explanation) {
  Json json{{"model", explanation.model}, {"pass", explanation.pass},   {"shape", explanation.shape},
            {"flops", explanation.flops}, {"bytes", explanation.bytes}, {"memory_bytes", explanation.memory},
            {"reach", explanation.reach}};
  json["choices"] = Json::array();
  for (const Choice& choice : explanation.choices)
    json["choices"].push_back({{"key", choice.key}, {"value", choice.value}, {"reason", choice.reason}});
  for (const ExplainedNode& node : explanation.nodes) {
    json["nodes"].push_back({{"kind", node.kind},
                             {"inputs", node.inputs},
                             {"channels", node.channels},
                             {"level", node.level},
                             {"layer", or_null(node.layer)},
                             {"gradient_of", or_null(node.gradient_of)}});
  }
  for (const ExplainedKernel& row : explanation.kernels) {
    json["kernels"].push_back({{"kernel", row.kernel},
                               {"nodes", row.nodes},
                               {"channels", row.channels},
                               {"order", row.order},
                               {"shape", or_null(row.extent)},
                               {"flops", row.flops},
                               {"bytes", row.bytes}});
  }
  return dump(json);
}

std::string with_profile(const std::string& json, const ProfileTable& profile) {
  Json result = Json::parse(json);
  Json& own = result["profile"] = {{"wall_seconds", profile.wall_seconds}};
  add_roofs(own, profile.roofs);
  for (const ProfileRow& row : profile.rows) {
    own["rows"].push_back({{"phase", row.phase},
                           {"kernel", unless_empty(row.kernel)},
                           {"seconds", row.seconds},
                           {"calls", row.calls},
                           {"gflops", row.flops_per_second / 1e9},
                           {"gb_per_second", row.bytes_per_second / 1e9}});
  }
  return dump(result);
}

// Kernels get tracks of their own, since those of a GPU do not nest in the host's phases.
std::string as_trace(const Profile& profile) {
  std::string text;
  for (const auto& [thread, name, start, seconds] : profile.trace) {
    const int kernel = name - static_cast<int>(kPhaseNames.size());
    const Json event{{"name", kernel < 0 ? kPhaseNames.at(name) : profile.kernels[kernel].name},
                     {"ph", "X"},
                     {"pid", kernel < 0 ? 1 : 2},
                     {"tid", 2 * thread + (kernel < 0 ? 1 : 2)},
                     {"ts", 1e6 * start},
                     {"dur", 1e6 * seconds}};
    text += ",\n" + event.dump();
  }
  const auto process = [](int id, const char* name) {
    return Json{{"name", "process_name"}, {"ph", "M"}, {"pid", id}, {"args", {{"name", name}}}}.dump();
  };
  return fmt::format("{{\"traceEvents\": [\n{},\n{}{}\n]}}\n", process(1, "phases"), process(2, "kernels"),
                     text);
}

std::string as_json(const BenchResult& result) {
  Json json{{"device", result.device},
            {"precision", name_of(result.precision)},
            {"model", result.model},
            {"voxels", result.voxels},
            {"planning_ms", result.planning_ms}};
  for (const auto& [name, timing] :
       {std::pair<std::string, Timing>{"forward", result.forward}, {"step", result.step}}) {
    json[name + "_ms"] = timing.median_ms;
    json[name + "_mean_ms"] = timing.mean_ms;
    json[name + "_first_ms"] = timing.first_ms;
    json[name + "_least_ms"] = timing.least_ms;
    json[name + "_most_ms"] = timing.most_ms;
    json[name + "_runs"] = timing.runs;
  }
  if (result.roofs) add_roofs(json, *result.roofs);
  if (!result.tuning) return dump(json);
  for (const auto& [key, value, ms] : result.tuning->candidates)
    json["candidates"].push_back({{"key", key}, {"value", Json::parse(value)}, {"ms", ms}});
  json["config"] = result.tuning->config_lines;
  return dump(json);
}

std::string as_json(const std::vector<selftest::Verdict>& verdicts) {
  Json json;
  for (const selftest::Verdict& verdict : verdicts) {
    json["devices"].push_back({{"device", verdict.device},
                               {"passed", verdict.passed},
                               {"failures", verdict.failures},
                               {"skipped", unless_empty(verdict.skipped)}});
  }
  return dump(json);
}

}  // namespace ag
