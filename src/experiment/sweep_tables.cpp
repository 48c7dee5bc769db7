#include "experiment/sweep_tables.h"

#include <fmt/ranges.h>

#include "base/atomic_file.h"
#include "base/text.h"
#include "render/html.h"

namespace ag {
namespace {

std::string unquoted(const std::string& value) {
  return value.starts_with('"') && value.size() > 2 ? value.substr(1, value.size() - 2) : value;
}

// Only strings are the user's text: a negative number is no formula.
std::string value_as_csv(const std::string& value) {
  return value.starts_with('-') ? value : as_csv_text(unquoted(value));
}

std::string value_as_cell(const std::string& value) { return value.empty() ? "-" : unquoted(value); }

TableRow header_with(const Ranking& ranking, const TableRow& rest) {
  TableRow row{"rank"};
  row.insert(row.end(), ranking.keys.begin(), ranking.keys.end());
  row.insert(row.end(), rest.begin(), rest.end());
  return row;
}

TableRow row_with(const Ranking& ranking, size_t index, std::string (*cell)(const std::string&),
                  const TableRow& rest) {
  TableRow row{std::to_string(index + 1)};
  for (const std::string& value : ranking.settings[index].values) row.push_back(cell(value));
  row.insert(row.end(), rest.begin(), rest.end());
  return row;
}

std::string ranking_csv(const Ranking& ranking) {
  std::vector<TableRow> rows{
      header_with(ranking, {ranking.metric.key, "deviation", "min", "max", "scored", "runs", "seconds"})};
  for (size_t i = 0; i < ranking.settings.size(); ++i) {
    const RankedSetting& setting = ranking.settings[i];
    rows.push_back(
        row_with(ranking, i, value_as_csv,
                 {as_csv_number(setting.mean), as_csv_number(setting.deviation), as_csv_number(setting.low),
                  as_csv_number(setting.high), std::to_string(setting.scored),
                  std::to_string(setting.runs.size()), as_csv_number(setting.seconds)}));
  }
  return format_csv(rows);
}

std::string runs_csv(const Ranking& ranking) {
  std::vector<TableRow> rows{
      header_with(ranking, {"seed", "fold", ranking.metric.key, "status", "folder", "error"})};
  for (size_t i = 0; i < ranking.settings.size(); ++i) {
    for (const auto& [run, outcome, score] : ranking.settings[i].runs) {
      rows.push_back(
          row_with(ranking, i, value_as_csv,
                   {std::to_string(run.seed), run.fold ? std::to_string(*run.fold) : "", as_csv_number(score),
                    status_name(outcome.status), run.folder.string(), as_csv_text(outcome.error)}));
    }
  }
  return format_csv(rows);
}

std::string run_as_html(const RankedRun& ranked, const std::filesystem::path& folder) {
  const auto& [run, outcome, score] = ranked;
  const std::filesystem::path report = run.folder / "report.html";
  const bool is_finished = outcome.status == RunOutcome::Status::finished;
  const std::string name = is_finished || std::filesystem::exists(folder / report)
                               ? fmt::format(R"(<a href="{}">{}</a>)", report.string(), run.describe_repeat())
                               : run.describe_repeat();
  return fmt::format("<li>{}: {} {}</li>\n", name,
                     is_finished ? format_score(score) : status_name(outcome.status),
                     as_html_text(outcome.error));
}

std::string ranking_page(const Ranking& ranking, const SweepPlan& plan) {
  std::string runs;
  for (size_t i = 0; i < ranking.settings.size(); ++i) {
    const RankedSetting& setting = ranking.settings[i];
    runs += html_element("h3", fmt::format("{}. {}", i + 1, describe_values(ranking.keys, setting.values))) +
            "<ul>";
    for (const RankedRun& run : setting.runs) runs += run_as_html(run, ranking.folder);
    runs += "</ul>\n";
  }
  const std::string how = fmt::format(
      "Validation {} of each run's best model; {} is better. Its mean, deviation and range are over seeds "
      "and folds.",
      ranking.metric.key, ranking.metric.higher_is_better ? "higher" : "lower");
  return html_page("Sweep of " + plan.config.filename().string(),
                   fmt::format("{} of {} finished, {} failed", ranking.count(RunOutcome::Status::finished),
                               count_of(plan.runs.size(), "run"), ranking.count(RunOutcome::Status::failed)),
                   html_section("Ranking", how, html_table(ranking_rows(ranking), 1 + ranking.keys.size())) +
                       html_section("Runs", "Each links to its report.", runs) +
                       html_section("Config", fmt::format("{}", fmt::join(plan.remarks, "; ")),
                                    html_element("pre", fmt::format("{}", fmt::join(plan.given, "\n")))));
}

}  // namespace

std::vector<TableRow> ranking_rows(const Ranking& ranking) {
  std::vector<TableRow> rows{
      header_with(ranking, {ranking.metric.key, "deviation", "min", "max", "runs", "seconds"})};
  for (size_t i = 0; i < ranking.settings.size(); ++i) {
    const RankedSetting& setting = ranking.settings[i];
    rows.push_back(
        row_with(ranking, i, value_as_cell,
                 {format_score(setting.mean), format_score(setting.deviation), format_score(setting.low),
                  format_score(setting.high), fmt::format("{}/{}", setting.scored, setting.runs.size()),
                  setting.scored > 0 ? fmt::format("{:.1f}", setting.seconds) : "-"}));
  }
  return rows;
}

const char* status_name(RunOutcome::Status status) {
  return std::array{"pending", "failed", "finished"}.at(static_cast<size_t>(status));
}

void write_ranking(const Ranking& ranking, const SweepPlan& plan) {
  const auto [page, settings, runs] = kRankingFiles;
  write_text(ranking.folder / page, ranking_page(ranking, plan));
  write_text(ranking.folder / settings, ranking_csv(ranking));
  write_text(ranking.folder / runs, runs_csv(ranking));
}

}  // namespace ag
