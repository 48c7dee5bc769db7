#include "engine/run_folder.h"

#include <fmt/format.h>

#include "base/atomic_file.h"
#include "config/writer.h"
#include "report/table.h"

namespace ag {
namespace {

constexpr const char* kModelName = "model.h5";
constexpr const char* kMetricsName = "metrics.csv";

}  // namespace

void RunFolder::require_free(const std::filesystem::path& folder) {
  require_absent(folder / kModelName);
  require_absent(folder / "config.toml");
}

RunFolder::RunFolder(std::filesystem::path folder, const Config& config)
    : folder_(std::move(folder)), task_(config.data.task) {
  make_output_folder(folder_);
  write_text(folder_ / "config.toml", format_config(config, folder_));
  metrics_.open(folder_ / kMetricsName);
  metrics_ << "step,learning_rate,loss";
  for (const auto& [name, value] : headline_figures({}, task_)) metrics_ << ",validation_" << name;
  metrics_ << '\n';
  flush();
}

void RunFolder::record(int64_t step, double learning_rate, double loss, const Scores* validation) {
  metrics_ << fmt::format("{},{:.7g},{:.9g}", step, learning_rate, loss);
  for (const auto& [name, value] : headline_figures(validation ? *validation : Scores{}, task_)) {
    metrics_ << (std::isnan(value) ? "," : fmt::format(",{:.9g}", value));
  }
  metrics_ << '\n';
}

void RunFolder::flush() {
  if (!metrics_.flush())
    throw std::system_error(errno, std::generic_category(),
                            "cannot write " + (folder_ / kMetricsName).string());
}

std::filesystem::path RunFolder::model_path() const { return folder_ / kModelName; }

std::vector<std::pair<std::string, double>> headline_figures(const Scores& scores, Task task) {
  if (task == Task::classify) return {{"mean_dice", scores.mean_dice}, {"accuracy", scores.accuracy}};
  return {{"rmse", scores.mean.rmse}, {"mae", scores.mean.mae}, {"r2", scores.mean.r2}};
}

std::string describe_headline(const Scores& scores, Task task) {
  std::string text;
  for (const auto& [name, value] : headline_figures(scores, task))
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, format_score(value));
  return text;
}

}  // namespace ag
