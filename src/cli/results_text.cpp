#include "base/text.h"
#include "cli/results.h"
#include "engine/run_folder.h"
#include "report/table.h"

namespace ag::cli {
namespace {

std::string class_tables(const Scores& scores) {
  constexpr size_t kWidestMatrix = 20;
  std::vector<TableRow> classes{{"class", "voxels", "Dice", "IoU"}};
  std::vector<TableRow> confusion{{"true \\ predicted"}};
  auto count = scores.confusion.begin();
  for (const ClassScores& c : scores.classes) {
    const std::string label = std::to_string(c.label);
    classes.push_back({label, fmt::format("{:.0f}", c.voxels), format_score(c.dice), format_score(c.iou)});
    confusion.front().push_back(label);
    confusion.push_back({label});
    for (size_t i = 0; i < scores.classes.size(); ++i) confusion.back().push_back(std::to_string(*count++));
  }
  return format_table(classes) + "\n" +
         (scores.classes.size() <= kWidestMatrix ? format_table(confusion)
                                                 : "The confusion matrix is in the --json output.\n");
}

TableRow error_row(const std::string& name, const ChannelScores& scores) {
  return {name, format_score(scores.rmse), format_score(scores.mae), format_score(scores.r2)};
}

std::string channel_table(const Scores& scores) {
  std::vector<TableRow> rows{{"channel", "RMSE", "MAE", "R2"}};
  for (const ChannelScores& channel : scores.channels)
    rows.push_back(error_row(std::to_string(rows.size() - 1), channel));
  return format_table(rows);
}

}  // namespace

std::string as_text(const TrainSummary& summary) {
  std::string text = fmt::format("{} in {:.1f} s", count_of(summary.steps, "step"), summary.seconds);
  if (summary.steps > 0)
    text += fmt::format(", {:.3g} Mvoxels/s, last loss {}", summary.voxels_per_second / 1e6,
                        format_score(summary.loss));
  text += fmt::format("\n{}: step {}", summary.model.string(), summary.saved_step);
  if (summary.validation) text += ", validation " + describe_headline(*summary.validation, summary.task);
  return text + "\n";
}

std::string as_text(const Evaluation& evaluation) {
  const Scores& overall = evaluation.overall;
  const bool classify = !overall.classes.empty();
  std::vector<TableRow> rows{classify ? TableRow{"file", "accuracy", "mean Dice", "mean IoU"}
                                      : TableRow{"file", "RMSE", "MAE", "R2"}};
  const auto add = [&](const Scores& s) {
    rows.push_back(classify ? TableRow{s.name, format_score(s.accuracy), format_score(s.mean_dice),
                                       format_score(s.mean_iou)}
                            : error_row(s.name, s.mean));
  };
  for (const Scores& file : evaluation.files) add(file);
  add(overall);
  if (classify) return format_table(rows) + "\n" + class_tables(overall);
  return format_table(rows) + (overall.channels.size() > 1 ? "\n" + channel_table(overall) : "");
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
