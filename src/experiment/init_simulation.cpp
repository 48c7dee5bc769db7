#include "experiment/init_simulation.h"

#include "base/error.h"
#include "base/text.h"
#include "data/dataset_lookup.h"
#include "experiment/init_question.h"
#include "inputs/simulation_layout.h"
#include "inputs/usual_datasets.h"

namespace ag {
namespace {

// The Well names the axes in their stored order, and each boundary condition names those that it is on.
std::optional<std::array<Boundary, 3>> stated_boundary(const FoldedFile& file) {
  const std::vector<std::string> axes = file.attribute_texts("dimensions", "spatial_dims");
  std::map<std::string, bool> is_periodic;
  for (const std::string& name : file.unfolded().names()) {
    if (!name.starts_with("boundary_conditions/")) continue;
    const std::string condition = name.substr(0, name.rfind('/'));
    const std::vector<std::string> kind = file.attribute_texts(condition, "bc_type");
    const std::vector<std::string> on = file.attribute_texts(condition, "associated_dims");
    const bool wraps = kind.size() == 1 && lower_case(kind.front()) == "periodic";
    // A wall on several axes at once is an obstacle within the grid.
    if (!wraps && on.size() > 1) continue;
    for (const std::string& axis : on) is_periodic.try_emplace(axis, true).first->second &= wraps;
  }
  if (is_periodic.empty() || axes.empty() || axes.size() > 3) return {};
  std::array<Boundary, 3> boundary{};
  for (size_t d = 0; d < axes.size(); ++d) {
    if (is_periodic[axes[d]]) boundary.at(3 - axes.size() + d) = Boundary::periodic;
  }
  return boundary;
}

void question_many_axes(const storage::ArraySource& dataset, bool is_grouped, bool has_target,
                        const Log& log) {
  constexpr int64_t kMostLikelyChannels = 32;
  constexpr std::pair<std::string_view, const char*> kOrders[] = {
      {"ntyxc", "trajectories on a 2-D grid, with the components last"},
      {"ntcyx", "trajectories on a 2-D grid, with the components before it"},
      {"ntzyx", "trajectories on a 3-D grid"},
      {"nczyx", "separate samples, with the channels first"},
      {"nzyxc", "separate samples, with the channels last"},
      {"tczyx", "one series in time, with the channels first"},
      {"tzyxc", "one series in time, with the channels last"},
      {"ntzyxc", "trajectories on a 3-D grid, with the components last"},
      {"ntczyx", "trajectories on a 3-D grid, with the components before it"}};
  const storage::Shape& shape = dataset.shape();
  if (input_error_of([&] { input_axes(dataset, "", 0); }).empty()) return;
  std::vector<Answer> answers;
  for (const auto& [order, meaning] : kOrders) {
    const size_t channels = order.find('c');
    if (order.size() != shape.size() || (is_grouped && order.starts_with('n')) ||
        (channels != std::string_view::npos && shape[channels] > kMostLikelyChannels))
      continue;
    answers.push_back({fmt::format("`axes` {}{}", order,
                                   order.starts_with('t') && !has_target ? " `overrides` data.lead=1" : ""),
                       fmt::format("if it holds {}", meaning)});
  }
  if (answers.empty()) return;
  ask(log, dataset.place(),
      fmt::format("it is {}, with no names that settle its axes", storage::describe(shape)), answers);
}

class SimulationReader {
 public:
  SimulationReader(const FoldedFile& file, bool has_labels_beside, ConfigRequest& settings)
      : file_(file),
        settings_(settings),
        data_(settings.config.data),
        layout_(find_simulation(file, data_.axes)),
        has_labels_(has_labels_beside || std::ranges::any_of(file.names(), [](const std::string& name) {
                      return is_called(name, kTargetNames) || name.starts_with("labels/");
                    })) {}

  SimulationChoices take(const Log& log) {
    if (!layout_ && data_.axes.empty()) question_axes(log);
    if (file_.holds_one_image() && !has_labels_ && !given("data.target") && speaks_of_time(settings_.config))
      set_lead();
    if (!layout_ || !has_typed_datasets()) return choices_;
    choices_.is_simulation = true;
    if (data_.axes != layout_->axes) {
      data_.axes = layout_->axes;
      settings_.given.insert("data.axes");
      choices_.axes_evidence = layout_->evidence;
    }
    if (const auto boundary = given("model.boundary") ? std::nullopt : stated_boundary(file_)) {
      settings_.config.model.boundary = *boundary;
      choices_.sets_boundary = true;
    }
    if (data_.lead > 0 || is_likely_forecast()) {
      take_forecast();
    } else if (!has_labels_ && !layout_->axes.empty()) {
      take_surrogate();
    }
    return choices_;
  }

 private:
  using Names = std::vector<std::string>;

  bool given(const std::string& key) const { return settings_.given.contains(key); }

  static bool lists(const Names& names, const std::string& name) {
    return std::ranges::count(names, name) + std::ranges::count(names, "/" + name) > 0;
  }

  template <class Test>
  Names fields_that(const Test& test) const {
    Names names;
    for (const SimulationField& field : layout_->fields) {
      const bool is_mask = given("data.mask") ? lists({data_.mask}, field.name)
                                              : is_called(field.name, kMaskNames) && !field.is_declared;
      if (!is_mask && test(field)) names.push_back(field.name);
    }
    return names;
  }

  // The user may mean datasets on another grid than the largest's.
  bool has_typed_datasets() const {
    return !given("data.input") || std::ranges::any_of(layout_->fields, [&](const SimulationField& field) {
      return lists({data_.input.front()}, field.name);
    });
  }

  void question_axes(const Log& log) const {
    const Names volumes = file_.holds_one_image() ? Names{file_.names().front()} : candidate_datasets(file_);
    if (volumes.empty()) return;
    std::string input = given("data.input") && !file_.holds_one_image() ? data_.input.front()
                                                                        : dataset_named(volumes, kInputNames);
    if (input.empty()) input = volumes.front();
    std::shared_ptr<const storage::ArraySource> dataset;
    input_error_of([&] { dataset = file_.open(input, ""); });
    if (dataset && dataset->shape().size() > 4)
      question_many_axes(*dataset, !file_.groups().empty(),
                         has_labels_ || given("data.target") || data_.lead > 0 || volumes.size() > 1, log);
  }

  // What changes in time and is the same in every sample drives the simulation, and is no result of it.
  Names state() const {
    return fields_that([&](const SimulationField& field) {
      return field.has_axis('t') && field.has_axis('n') == layout_->fields.front().has_axis('n') &&
             (field.is_quantity || data_.lead > 0);
    });
  }

  // It is if nothing else that changes in time could be what the inputs are to predict.
  bool is_likely_forecast() const {
    if (given("data.lead") || !(layout_->has_time || speaks_of_time(settings_.config))) return false;
    const Names changing = state();
    if (given("data.target")) {
      const auto is_target = [&](const std::string& name) { return lists(data_.target, name); };
      if (std::ranges::none_of(changing, is_target)) return false;
      return given("data.input")
                 ? lists(data_.input, data_.target.front())
                 : std::ranges::all_of(changing, is_target) || speaks_of_time(settings_.config);
    }
    if (has_labels_ || changing.empty()) return false;
    const auto is_input = [&](const std::string& name) { return lists(data_.input, name); };
    if (given("data.input"))
      return std::ranges::all_of(changing, is_input) ||
             (speaks_of_time(settings_.config) && std::ranges::any_of(changing, is_input));
    // An input by name, with one other series, is a pair.
    const Names series = fields_that([](const SimulationField& field) { return field.has_axis('t'); });
    return series.size() != 2 || dataset_named(series, kInputNames).empty();
  }

  void set_lead() {
    if (given("data.lead")) return;
    data_.lead = 1;
    choices_.sets_lead = true;
  }

  void set(const std::string& key, Names& value, Names names) {
    if (!names.empty() && settings_.given.insert(key).second) value = std::move(names);
  }

  void take_forecast() {
    Names changing = state();
    set_lead();
    // Labels that are to be forecast are chosen by their names, as always.
    if (has_labels_ && !given("data.input")) return;
    set("data.input", data_.input, fields_that([](const SimulationField& /*field*/) { return true; }));
    std::erase_if(changing, [&](const std::string& name) { return !lists(data_.input, name); });
    set("data.target", data_.target, changing);
  }

  void take_surrogate() {
    const Names all = fields_that([](const SimulationField& /*field*/) { return true; });
    const std::string solution = dataset_named(all, {"solution", "sol", "output", "outputs", "tensor"});
    if (!solution.empty() && !(given("data.input") && lists(data_.input, solution)))
      set("data.target", data_.target, {solution});
    if (!given("data.target") || !dataset_named(all, kInputNames).empty()) return;
    set("data.input", data_.input,
        fields_that([&](const SimulationField& field) { return !lists(data_.target, field.name); }));
  }

  const FoldedFile& file_;
  ConfigRequest& settings_;
  DataConfig& data_;
  const std::optional<SimulationLayout> layout_;
  const bool has_labels_;
  SimulationChoices choices_;
};

}  // namespace

bool speaks_of_time(const Config& config) {
  const auto has = [&](char letter) { return config.data.axes.find(letter) != std::string::npos; };
  return (has('n') && has('t')) || config.data.longest_lag() > 0 || config.train.unrolled_steps() > 1;
}

SimulationChoices take_simulation(const FoldedFile& file, bool has_labels_beside, ConfigRequest& settings,
                                  const Log& log) {
  return SimulationReader(file, has_labels_beside, settings).take(log);
}

}  // namespace ag
