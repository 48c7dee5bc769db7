#include "train/run_report.h"

#include <fmt/format.h>

#include "base/atomic_file.h"
#include "config/names.h"
#include "render/chart.h"
#include "render/html.h"
#include "report/report_sections.h"

namespace ag {
namespace {

constexpr int kReloadSeconds = 10;

// The first of those with the most labels, among those that have a target at all.
const Volume& volume_to_show(const TrainingSet& set) {
  const auto merit = [](const Volume& volume) {
    return std::pair(volume.survey.counted > 0, volume.survey.label_counts.size());
  };
  return *std::ranges::max_element(set.validation.empty() ? set.train : set.validation,
                                   [&](const Volume& a, const Volume& b) { return merit(a) < merit(b); });
}

// A forward pass costs a third of a step. Below the least, a box would show too little.
int64_t preview_voxels(const TrainingSet& set) {
  constexpr double kLeast = 1 << 18;
  const TrainConfig& config = set.model.config->train;
  const auto patch =
      static_cast<double>(voxel_count(clipped(*config.patch, enclosing(extents_of(set.train)))));
  return static_cast<int64_t>(std::clamp(4 * patch * config.batch_size(), kLeast, 16 * kLeast));
}

std::string heading_for(const std::string& key, const Scores* scores) {
  for (const Figure& figure : scores ? scores->figures : Figures()) {
    if (figure.key == key) return figure.heading;
  }
  return key;
}

std::string curves_section(const ReportedRun& state, const TrainConfig& config) {
  if (state.history.empty()) return html_section("Training", "No steps have been taken.", "");
  Curve loss;
  Curve rate;
  std::vector<Curve> figures;
  for (const HistoryRow& row : state.history) {
    const auto step = static_cast<double>(row.step);
    loss.add(step, row.loss);
    rate.add(step, row.learning_rate);
    for (const auto& [key, value] : row.validation) {
      const auto known = std::ranges::find(figures, key, &Curve::name);
      if (std::isfinite(value))
        (known == figures.end() ? figures.emplace_back(key) : *known).add(step, value);
    }
  }
  const auto chart = [&](const std::string& title, const Curve& curve, bool is_error) {
    return line_chart({title, "step", "", static_cast<double>(state.history.back().step), is_error},
                      {&curve, 1});
  };
  std::string charts = chart(fmt::format("loss ({})", name_of(config.loss)), loss, true);
  for (const Curve& curve : figures) {
    const bool is_error = curve.name() == "rmse" || curve.name() == "mae";
    charts += chart("validation " + heading_for(curve.name(), state.validation), curve, is_error);
  }
  charts += chart("learning rate", rate, false);
  const int64_t run = loss.points().empty() ? 1 : loss.points().front().count;
  return html_section(
      "Training",
      run > 1 ? fmt::format("The loss is the mean of every {} steps, and the band is their range.", run) : "",
      html_row(charts));
}

std::string run_facts(const ReportedRun& state) {
  std::vector<Fact> facts{{"steps", std::to_string(state.history.empty() ? 0 : state.history.back().step)}};
  if (!state.history.empty()) facts.push_back({"last loss", format_score(state.history.back().loss)});
  if (state.validation) add_facts(facts, state.validation->figures, "validation ");
  return html_facts(facts);
}

}  // namespace

size_t RunReport::most_memory(const Model& model, const Device& device) {
  constexpr size_t kAmple = size_t{64} << 20U;
  return std::min({kAmple + sizeof(float) * model.network().parameter_count(), device.host_memory() / 16,
                   device.plan_memory(0) / 16});
}

RunReport::RunReport(const TrainingSet& set, const Device& device, Log log)
    : log_(std::move(log)),
      set_(set),
      volume_(volume_to_show(set)),
      preview_(Preview::within_limits(set.model, volume_, device.backend(),
                                      {preview_voxels(set), most_memory(set.model, device)})) {}

std::string RunReport::predictions(const ReportedRun& state) {
  constexpr const char* kValidated = "Of the saved model, on the validation data.";
  if (!preview_) {
    return (state.validation ? scores_section(*state.validation, {}, {}, kValidated) : "") +
           html_section("Slices", log_.spell("There is too little memory for them; raise `memory`."), "");
  }
  const Preview::Result result = preview_->run(state.parameters);
  const std::string source = set_.validation.empty() ? "training" : "validation";
  std::string scope =
      state.validation ? kValidated : fmt::format("Only on the box of {} data that is sliced below.", source);
  if (set_.validation.empty()) scope += " The run has no validation data, so this flatters the model.";
  if (state.validation && !result.pairs.empty()) scope += " Plots sample the box that is sliced below.";
  std::string place = result.slices.describe();
  if (!preview_->is_exact())
    place += " The model saw little beyond this box, so it may do worse near the edges.";
  const std::string name = std::filesystem::path(volume_.name).filename().string();
  return scores_section(state.validation ? *state.validation : result.scores, result.pairs,
                        set_.model.normalization.predicted(), scope) +
         html_section(fmt::format("Slices of {} data: {}", source, name), place, result.slices.html());
}

void RunReport::write(const std::filesystem::path& path, const ReportedRun& state) {
  const Model& model = set_.model;
  const Network network = model.network();
  const std::string name =
      std::filesystem::absolute(path).lexically_normal().parent_path().filename().string();
  const std::string body = run_facts(state) + curves_section(state, model.config->train) +
                           predictions(state) +
                           weights_section(network, state.parameters, enclosing(extents_of(set_.train))) +
                           config_section(model.config, path);
  write_text(path, html_page("Run " + name, fmt::format("{} Model: {}.", state.status, network.describe()),
                             body, state.running ? kReloadSeconds : 0));
}

}  // namespace ag
