#include "base/text.h"
#include "cli/results.h"
#include "engine/run_folder.h"
#include "report/table.h"

namespace ag::cli {
namespace {

TableRow with_headings(TableRow row, const Figures& figures) {
  for (const Figure& figure : figures) row.emplace_back(figure.heading);
  return row;
}

TableRow with_values(TableRow row, const Figures& figures) {
  for (const Figure& figure : figures) row.push_back(format_score(figure.value));
  return row;
}

std::string part_table(const Scores& scores) {
  std::vector<TableRow> rows{with_headings({scores.head == Head::softmax ? "class" : "channel", "voxels"},
                                           scores.parts.front().figures)};
  for (const PartScores& part : scores.parts) {
    rows.push_back(
        with_values({std::to_string(part.label), fmt::format("{:.0f}", part.voxels)}, part.figures));
  }
  return format_table(rows);
}

std::string confusion_table(const Scores& scores) {
  constexpr size_t kWidestMatrix = 20;
  if (scores.parts.size() > kWidestMatrix) return "The confusion matrix is in the --json output.\n";
  std::vector<TableRow> rows{{"true \\ predicted"}};
  auto count = scores.confusion.begin();
  for (const PartScores& part : scores.parts) {
    rows.front().push_back(std::to_string(part.label));
    rows.push_back({std::to_string(part.label)});
    for (size_t i = 0; i < scores.parts.size(); ++i) rows.back().push_back(fmt::format("{:.0f}", *count++));
  }
  return format_table(rows);
}

}  // namespace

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

std::string as_text(const Evaluation& evaluation) {
  const Scores& overall = evaluation.overall;
  std::vector<TableRow> rows{with_headings({"file"}, overall.figures)};
  for (const Scores& volume : evaluation.volumes) rows.push_back(with_values({volume.name}, volume.figures));
  rows.push_back(with_values({overall.name}, overall.figures));
  return format_table(rows) + (overall.parts.size() > 1 ? "\n" + part_table(overall) : "") +
         (overall.confusion.empty() ? "" : "\n" + confusion_table(overall));
}

std::string as_text(const std::vector<PredictedFile>& files) {
  std::string text;
  for (const PredictedFile& file : files) text += file.output.string() + "\n";
  return text;
}

std::string as_text(const BenchResult& result) {
  const auto row = [](const std::string& name, const Timing& timing) {
    return TableRow{name, format_score(timing.median_ms), format_score(timing.least_ms),
                    format_score(timing.most_ms), std::to_string(timing.runs)};
  };
  return fmt::format("model: {}\n\n{}", result.model,
                     format_table({{"", "median ms", "least", "most", "runs"},
                                   row("forward", result.forward),
                                   row("step", result.step)}));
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
