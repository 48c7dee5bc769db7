#include "engine/run_folder.h"

#include <fmt/format.h>

#include "base/atomic_file.h"
#include "base/text.h"
#include "config/writer.h"
#include "report/table.h"

namespace ag {
namespace {

constexpr const char* kModelName = "model.h5";
constexpr const char* kMetricsName = "metrics.csv";

std::vector<const char*> headline_keys(Head head) {
  return head == Head::linear ? std::vector{"rmse", "mae", "r2"} : std::vector{"mean_dice", "accuracy"};
}

}  // namespace

void RunFolder::require_free(const std::filesystem::path& folder) {
  require_absent(folder / kModelName);
  require_absent(folder / "config.toml");
  require_absent(folder / kMetricsName);
}

RunFolder::RunFolder(std::filesystem::path folder, const Config& config)
    : folder_(std::move(folder)), head_(config.head()) {
  make_output_folder(folder_);
  write_text(folder_ / "config.toml", format_config(config, folder_));
  metrics_.open(folder_ / kMetricsName);
  metrics_ << "step,learning_rate,loss";
  for (const char* key : headline_keys(head_)) metrics_ << ",validation_" << key;
  metrics_ << '\n';
  flush();
}

void RunFolder::record(int64_t step, double learning_rate, double loss, const Scores* validation) {
  metrics_ << fmt::format("{},{:.7g},{:.9g}", step, learning_rate, loss);
  for (const char* key : headline_keys(head_)) {
    metrics_ << ',' << as_csv_number(validation ? figure(validation->figures, key) : NAN);
  }
  metrics_ << '\n';
}

void RunFolder::flush() {
  if (!metrics_.flush()) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot write " + (folder_ / kMetricsName).string());
  }
}

std::filesystem::path RunFolder::model_path() const { return folder_ / kModelName; }

std::string describe_headline(const Scores& scores) {
  std::vector<std::string> parts;
  for (const char* key : headline_keys(scores.head)) {
    parts.push_back(fmt::format("{} {}", key, format_score(figure(scores.figures, key))));
  }
  return list_some(parts);
}

}  // namespace ag
