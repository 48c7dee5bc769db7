#include "export/json.h"

#include "config/names.h"
#include "export/input_channels.h"
#include "export/model_card.h"
#include "export/model_facts.h"
#include "model/coding_tables.h"
#include "model/private_names.h"

namespace ag {
namespace {

template <class Enum>
Json names_of(const std::array<Enum, 3>& values) {
  return Json::array({name_of(values[0]), name_of(values[1]), name_of(values[2])});
}

template <class T>
Json by_label(const std::map<int64_t, T>& values, Json table = Json::object()) {
  for (const auto& [label, value] : values) table[std::to_string(label)] = value;
  return table;
}

Json channel_or_null(int64_t channel) { return channel == InputChannel::kNone ? Json() : Json(channel); }

Json input_channels_of(const Model& model, const DataConfig& data) {
  const CodingTables coding(model);
  Json channels = Json::array();
  for (const auto& [kind, name, in_time] : describe_inputs(model, data)) {
    const size_t c = channels.size();
    Json& channel = channels.emplace_back(Json::object());
    channel["name"] = name;
    channel["kind"] = std::array{"field", "scalar", "clock"}.at(static_cast<size_t>(kind));
    channel["lag"] = in_time.lag;
    channel["output"] = channel_or_null(in_time.output);
    channel["logarithm"] = std::ranges::binary_search(coding.logarithms, static_cast<int64_t>(c));
    channel["minus"] = channel_or_null(coding.subtrahends[c]);
  }
  return channels;
}

void add_inputs(Json& card, const Model& model, const Config& config) {
  const DataConfig& data = config.data;
  const Scaling& scale = training_scale(model);
  card["inputs"] = model.inputs;
  card["input"] = data.input;
  card["channel_names"] = unless_empty(data.channel_names);
  card["history"] = unless_empty(data.history);
  card["scalars"] = unless_empty(data.scalars);
  card["clock"] = Json();
  for (const Clock clock : data.clock.value_or(std::vector<Clock>())) card["clock"].push_back(name_of(clock));
  card["differences"] = data.differences.value_or(false);
  card["input_channels"] = input_channels_of(model, data);
  card["mask"] = unless_empty(data.mask);
  card["spacing"] = or_null(working_spacing(model));
  card["spacing_unit"] = spacing_unit(model);
  card["resamples"] = config.model.resamples();
  card["orientation"] = unless_empty(stated_orientation(model));
  card["direction"] = data.direction ? names_of(*data.direction) : Json();
  card["boundary"] = names_of(config.model.boundary);
  card["normalize"] = name_of(model.normalization.mode);
  card["input_offset"] = unless_empty(scale.offset);
  card["input_scale"] = unless_empty(scale.scale);
  card["input_bounds"] = unless_empty(scale.bounds);
  card["own_scale"] = Json();
  for (const Reference& reference : model.normalization.robust.references)
    card["own_scale"].push_back(
        std::array{"never", "if unlike", "always"}.at(static_cast<size_t>(reference.sharing)));
}

void add_outputs(Json& card, const Model& model, const Config& config) {
  const DataConfig& data = config.data;
  card["outputs"] = model.outputs;
  card["head"] = std::array{"softmax", "sigmoid", "linear"}.at(static_cast<size_t>(config.head()));
  card["target_transform"] = name_of(data.target_transform);
  card["non_negative"] = unless_empty(CodingTables(model).floors);
  card["classes"] = unless_empty(data.classes);
  card["class_names"] = unless_empty(by_label(data.class_names));
  card["background"] = or_null(data.background_class());
  card["regions"] = Json();
  for (const auto& [name, labels] : data.regions) card["regions"][name] = labels;
  card["target_units"] = unless_empty(model.target_units);
  card["rim"] = or_null(data.rim);
  card["smallest_object"] = or_null(config.smallest_object);
  card["lead"] = data.lead;
  card["lead_seconds"] = or_null(data.lead > 0 ? model.lead_seconds : std::nullopt);
  const CleanUp rule = config.clean_up.value_or(CleanUp());
  card["clean_up"] =
      rule.drops_any()
          ? by_label(rule.classes, {{"foreground", rule.foreground}, {"classes", rule.other_classes}})
          : Json();
}

// Laid out as `evaluate` has it.
Json validation_of(const Model& model) {
  const DataConfig& data = model.config->data;
  Json all;
  const StoredScore* previous = nullptr;
  for (const StoredScore& score : model.scores) {
    if (score.group == "overall") {
      all[score.key] = score.value;
      continue;
    }
    Json& parts = all[score.group];
    if (!previous || previous->group != score.group || previous->part != score.part) {
      Json& part = parts.emplace_back(Json::object());
      if (score.group != "regions") part[score.group == "classes" ? "label" : "channel"] = score.part;
      if (const std::string name = name_of_part(data, score); !name.empty()) part["name"] = name;
    }
    parts.back()[score.key] = score.value;
    previous = &score;
  }
  return all;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> card_members(const Model& model) {
  const Config config = without_file_names(model.config);
  const Network network = model.network();
  Json card{{"model", network.describe()}, {"task", name_of(config.data.task)}};
  add_inputs(card, model, config);
  add_outputs(card, model, config);
  card["reach"] = network.reach();
  card["cell"] = network.cell();
  card["step"] = or_null(model.step);
  card["validation"] = validation_of(model);
  std::vector<std::pair<std::string, std::string>> members;
  for (const auto& [key, value] : card.items())
    members.emplace_back(key, value.dump(-1, ' ', false, Json::error_handler_t::replace));
  return members;
}

}  // namespace ag
