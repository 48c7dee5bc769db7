#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/results.h"
#include "experiment/sweep_tables.h"
#include "render/table.h"
#include "train/run_folder.h"

namespace ag::cli {
namespace {

TableRow with_headings(TableRow row, const Figures& figures) {
  for (const Figure& figure : figures) row.emplace_back(figure.heading);
  return row;
}

TableRow with_values(TableRow row, const Figures& figures) {
  for (const Figure& figure : figures) row.push_back(format_figure(figure));
  return row;
}

std::string part_table(const std::string& kind, std::span<const PartScores> parts) {
  std::vector<TableRow> rows{with_headings({kind, "voxels"}, parts.front().figures)};
  for (const PartScores& part : parts)
    rows.push_back(with_values({part.title, fmt::format("{:.0f}", part.voxels)}, part.figures));
  return format_table(rows);
}

std::string part_tables(const Scores& scores) {
  std::string text = scores.regions.empty() ? "" : "\n" + part_table("region", scores.regions);
  if (scores.parts.size() > 1 || !scores.parts.front().name.empty())
    text += "\n" + part_table(scores.head == Head::softmax ? "class" : "channel", scores.parts);
  return text;
}

std::string confusion_table(const Scores& scores) {
  constexpr size_t kWidestMatrix = 20;
  if (scores.parts.size() > kWidestMatrix) return "The confusion matrix is in the --json output.\n";
  std::vector<TableRow> rows{{"true \\ predicted"}};
  const std::vector<double> confusion = scores.confusion();
  auto count = confusion.begin();
  for (const PartScores& part : scores.parts) {
    rows.front().push_back(std::to_string(part.label));
    rows.push_back({part.title});
    for (size_t i = 0; i < scores.parts.size(); ++i) rows.back().push_back(fmt::format("{:.0f}", *count++));
  }
  return format_table(rows);
}

std::string rollout_table(std::span<const LeadScores> rollout) {
  if (rollout.empty()) return {};
  std::vector<TableRow> rows{with_headings({"lead"}, rollout.front().scores.figures)};
  for (const LeadScores& step : rollout)
    rows.push_back(with_values({std::to_string(step.lead)}, step.scores.figures));
  return "\n" + format_table(rows);
}

std::string frames_of(const InspectedDataset& dataset) {
  if (dataset.samples == 0) return dataset.steps > 0 ? count_of(dataset.steps, "volume") + " with " : "";
  return count_of(dataset.samples, "sample") +
         (dataset.steps > 0 ? " of " + count_of(dataset.steps, "time step") : "") + " with ";
}

// A dataset that each sample's group has is shown once, as the first group has it.
struct ShownDataset {
  const InspectedDataset* first;
  size_t groups = 0;
  size_t of_other_shapes = 0;
};

std::vector<ShownDataset> shown_datasets(const Inspection& inspection) {
  std::vector<ShownDataset> shown;
  std::map<std::pair<std::string, bool>, size_t> places;  // those that cannot be read are kept apart
  for (const InspectedDataset& dataset : inspection.datasets) {
    const size_t place =
        dataset.pattern.empty()
            ? shown.size()
            : places.try_emplace({dataset.pattern, dataset.problem.empty()}, shown.size()).first->second;
    if (place == shown.size()) shown.push_back({&dataset});
    ++shown[place].groups;
    if (dataset.stored_shape != shown[place].first->stored_shape) ++shown[place].of_other_shapes;
  }
  return shown;
}

std::string roofs_line(const Roofs& roofs) {
  return fmt::format(
      "\nroofs, as just measured: {:.0f} GFLOP/s of fp32, and {:.0f} GB/s from memory, which caches can "
      "beat\n",
      roofs.flops / 1e9, roofs.bytes / 1e9);
}

}  // namespace

std::string as_text(const InitResult& result) { return result.text; }

std::string as_text(const TrainSummary& summary) {
  std::string text = fmt::format("{} in {:.1f} s", count_of(summary.steps, "step"), summary.seconds);
  if (summary.steps > 0) {
    text += fmt::format(", {:.3g} Mvoxels/s, last loss {}", summary.voxels_per_second / 1e6,
                        format_score(summary.loss));
  }
  text += fmt::format("\n{}: step {}", summary.model.string(), summary.saved_step);
  if (summary.validation) text += ", validation " + describe_headline(*summary.validation);
  return text + "\n";
}

std::string as_text(const Ranking& ranking) {
  std::string text = format_table(ranking_rows(ranking));
  for (const RankedSetting& setting : ranking.settings) {
    for (const auto& [run, outcome, score] : setting.runs) {
      if (outcome.status != RunOutcome::Status::failed) continue;
      text += fmt::format("failed: {}, {}: {}\n", describe_values(ranking.keys, setting.values),
                          run.describe_repeat(), outcome.error);
    }
  }
  return text + fmt::format("page: {}\n", (ranking.folder / kRankingFiles.front()).string());
}

std::string as_text(const EvaluatedFiles& batch) {
  const Evaluation& evaluation = batch.evaluation;
  const Scores& overall = evaluation.overall();
  std::vector<TableRow> rows{with_headings({"file"}, overall.figures)};
  for (const Scores& file : evaluation.files()) rows.push_back(with_values({file.name}, file.figures));
  rows.push_back(with_values({overall.name}, overall.figures));
  return format_table(rows) + part_tables(overall) + rollout_table(batch.rollout) +
         (overall.head == Head::softmax ? "\n" + confusion_table(overall) : "") +
         (overall.coverage.is_sparse() ? "\n" + sparse_caveat(overall.coverage) + "\n" : "");
}

std::string as_text(const PredictedFiles& batch) {
  std::string text;
  for (size_t i = 0; i < batch.files.size(); ++i) {
    if (!batch.files[i].error.empty()) continue;
    for (const std::filesystem::path& output : batch.outputs_of(i)) text += output.string() + "\n";
  }
  return text;
}

std::string as_text(const Inspection& inspection) {
  std::string text = inspection.datasets.empty() ? "The file has no datasets.\n" : "";
  for (const ShownDataset& shown : shown_datasets(inspection)) {
    const InspectedDataset& dataset = *shown.first;
    const auto line = [&](std::string_view heading, const std::string& words) {
      if (!words.empty()) text += fmt::format("  {:<10}{}\n", heading, words);
    };
    text += (shown.groups > 1 ? dataset.pattern : dataset.name) + "\n";
    if (shown.groups > 1) {
      line("found in",
           fmt::format(
               "{} groups{}; this is {}", shown.groups,
               shown.of_other_shapes > 0 ? fmt::format(", {} with other shapes", shown.of_other_shapes) : "",
               dataset.name));
    }
    if (!dataset.type.empty())
      line("stored", fmt::format("{} of {}; {}", storage::describe(dataset.stored_shape), dataset.type,
                                 dataset.storage));
    line("unpacked", dataset.packing);
    line("no volume", dataset.problem);
    if (const auto [channels, z, y, x] = dataset.shape; dataset.problem.empty()) {
      line("read as",
           fmt::format("{}{} of {}; axes {}, from {}", frames_of(dataset), count_of(channels, "channel"),
                       describe({z, y, x}), dataset.axes, dataset.axes_source));
    }
    if (dataset.spacing) line("spacing", fmt::format("{:.6g} um", fmt::join(*dataset.spacing, " x ")));
    if (!dataset.spacing && dataset.is_uncalibrated)
      line("spacing", "1 x 1 x 1 with no unit, so it is not resampled");
    if (dataset.affine && dataset.affine->is_anatomical)
      line("x y z run", storage::orientation_code(*dataset.affine));
    if (!dataset.values) continue;
    const ValueSummary& values = *dataset.values;
    // Enough to tell the ends apart where an offset dwarfs the range.
    const double range = values.high - values.low;
    const int digits = range > 0 && std::abs(values.mean) > 1e5 * range ? 16 : 9;
    line("values", fmt::format("{0:.{4}g} to {1:.{4}g}, mean {2:.{4}g}; {3} missing", values.low, values.high,
                               values.mean, values.missing, digits));
    std::vector<std::string> labels;
    for (const int64_t label : values.labels.value_or(std::vector<int64_t>()))
      labels.push_back(std::to_string(label));
    line("distinct", list_some(labels));
  }
  if (!inspection.groups.empty())
    text += fmt::format("Its {} groups look like samples: {}.\n", inspection.groups.size(),
                        list_some(inspection.groups));
  if (!inspection.found_axes.empty())
    text += fmt::format("It is read like this with data.axes = \"{}\", which `init` writes.\n",
                        inspection.found_axes);
  if (!inspection.others.empty())
    text += fmt::format("The file also has {}.\n", list_some(inspection.others));
  return text;
}

std::string as_text(const Explanation& explanation) {
  const auto millions = [](double amount) { return amount > 0 ? fmt::format("{:.2f}", amount / 1e6) : ""; };
  const auto number = [](std::optional<int> value) { return value ? std::to_string(*value) : ""; };
  const auto numbers = [](const std::vector<int>& values) {
    return fmt::format("{}", fmt::join(values, " "));
  };
  std::vector<TableRow> graph{{"node", "inputs", "channels", "level", "layer", "gradient of"}};
  for (const ExplainedNode& node : explanation.nodes) {
    graph.push_back({fmt::format("{} {}", graph.size() - 1, node.kind), numbers(node.inputs),
                     number(node.channels), number(node.level), number(node.layer),
                     number(node.gradient_of)});
  }
  std::vector<TableRow> rows{{"kernel", "nodes", "channels", "grid", "order", "MFLOP", "MB"}};
  for (const ExplainedKernel& row : explanation.kernels) {
    rows.push_back({row.kernel, numbers(row.nodes), row.channels, row.extent ? describe(*row.extent) : "",
                    row.order, millions(row.flops), millions(row.bytes)});
  }
  rows.push_back({"total", "", "", "", "", millions(explanation.flops), millions(explanation.bytes)});
  std::string choices;
  for (const Choice& choice : explanation.choices) choices += "plan: " + describe(choice) + "\n";
  return choices +
         fmt::format("model: {}\nplan: a {} on {}\n\n{}\n{}\nmemory: {}\nreach: {} voxels along z, y and x\n",
                     explanation.model, explanation.pass, describe(explanation.shape), format_table(graph),
                     format_table(rows), describe_bytes(explanation.memory),
                     fmt::join(explanation.reach, ", "));
}

std::string as_text(const ProfileTable& profile) {
  const auto shown = [](double value, std::string_view unit = "") {
    return std::isnan(value) ? "" : fmt::format("{:.0f}{}", value, unit);
  };
  std::vector<TableRow> rows{{"phase", "seconds", "share", "calls", "GFLOP/s", "of roof", "GB/s", "of roof"}};
  for (const ProfileRow& row : profile.rows) {
    const bool has_kernels = row.phase == kPhaseNames.at(static_cast<size_t>(Phase::computing));
    rows.push_back(
        {has_kernels ? row.phase + ": " + (row.kernel.empty() ? "between kernels" : row.kernel) : row.phase,
         fmt::format("{:.4f}", row.seconds), fmt::format("{:.1f}%", 100 * row.seconds / profile.wall_seconds),
         shown(row.calls), shown(row.flops_per_second / 1e9),
         shown(100 * row.flops_per_second / profile.roofs.flops, "%"), shown(row.bytes_per_second / 1e9),
         shown(100 * row.bytes_per_second / profile.roofs.bytes, "%")});
  }
  rows.push_back({"wall time", fmt::format("{:.4f}", profile.wall_seconds), "100.0%"});
  return format_table(rows) + roofs_line(profile.roofs);
}

std::string as_text(const BenchResult& result) {
  const auto row = [](const std::string& name, const Timing& timing) {
    return TableRow{name,
                    format_score(timing.first_ms),
                    format_score(timing.median_ms),
                    format_score(timing.mean_ms),
                    format_score(timing.least_ms),
                    format_score(timing.most_ms),
                    std::to_string(timing.runs)};
  };
  std::string text =
      fmt::format("model: {}\nplanning: {} ms\n\n{}", result.model, format_score(result.planning_ms),
                  format_table({{"", "first ms", "median ms", "mean", "least", "most", "runs"},
                                row("forward", result.forward),
                                row("step", result.step)}));
  if (result.roofs) text += roofs_line(*result.roofs);
  if (!result.tuning) return text;
  std::vector<TableRow> rows{{"candidate", "median ms"}};
  for (const auto& [key, value, ms] : result.tuning->candidates)
    rows.push_back({fmt::format("{} = {}", key, value), format_score(ms)});
  return fmt::format("{}\n{}\nTo pin the fastest, add this to the config:\n\n{}", text, format_table(rows),
                     result.tuning->config_lines);
}

std::string as_text(const std::vector<selftest::Verdict>& verdicts) {
  std::string text;
  for (const selftest::Verdict& verdict : verdicts) {
    text += verdict.skipped.empty() ? fmt::format("{}: {} passed, {} failed\n", verdict.device,
                                                  verdict.passed, verdict.failures.size())
                                    : fmt::format("{}: skipped, since {}\n", verdict.device, verdict.skipped);
    for (const std::string& failure : verdict.failures) text += "  " + failure + "\n";
  }
  return text;
}

}  // namespace ag::cli
