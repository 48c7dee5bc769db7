#include "engine/run_folder.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "config/writer.h"
#include "report/progress.h"
#include "report/table.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigName = "config.toml";
constexpr const char* kMetricsName = "metrics.csv";
constexpr const char* kReportName = "report.html";
constexpr const char* kLockName = ".lock";

std::vector<const char*> headline_keys(Head head) {
  return head == Head::linear ? std::vector{"rmse", "mae", "r2"} : std::vector{"mean_dice", "accuracy"};
}

// Those that are whole and go up to `steps`.
std::string rows_up_to(const fs::path& metrics, int64_t steps) {
  std::ifstream file(metrics);
  std::string rows;
  int64_t last = 0;
  for (std::string line; last < steps && std::getline(file, line) && !file.eof();) {
    const int64_t step = std::strtoll(line.c_str(), nullptr, 10);
    if (step <= last || step > steps) continue;
    rows += line + '\n';
    last = step;
  }
  if (last < steps)
    note(fmt::format("warning: {} has no rows from step {} to {}", metrics.string(), last + 1, steps));
  return rows;
}

}  // namespace

RunFolder::RunFolder(fs::path folder, Use use) : folder_(std::move(folder)), use_(use) {
  if (std::error_code ignored; fs::is_directory(folder_, ignored)) claim();
}

RunFolder::~RunFolder() {
  if (std::error_code ignored; lock_) fs::remove(folder_ / kLockName, ignored);
}

void RunFolder::claim() {
  for (const fs::path& file : {model_path(), checkpoint_path(folder_), folder_ / kConfigName,
                               folder_ / kMetricsName, folder_ / kReportName}) {
    if (std::error_code ignored; use_ == Use::fresh && fs::exists(file, ignored)) {
      refuse("{} already exists; choose another folder with -o, or pass --resume or --overwrite",
             file.string());
    }
  }
  make_output_folder(folder_);
  lock_.emplace(folder_ / kLockName, folder_);
}

void RunFolder::start(const Checkpoint& checkpoint) {
  if (!lock_) {
    // A run that has appeared there meanwhile is another process's.
    if (use_ == Use::resume) use_ = Use::fresh;
    claim();
  }
  if (use_ == Use::resume && !fs::exists(checkpoint_path(folder_)) && fs::exists(model_path())) {
    const fs::path kept = folder_ / "model.previous.h5";
    require_absent(kept);
    fs::rename(model_path(), kept);
    note(fmt::format("there is no checkpoint, so the run starts afresh; its old model is now {}",
                     kept.string()));
  }
  // First, so that a folder with any of this run's files has its checkpoint.
  save_checkpoint(checkpoint, checkpoint_path(folder_));
  write_text(folder_ / kConfigName, format_config(checkpoint.config, folder_));
  head_ = checkpoint.config.head();
  std::string header = "step,learning_rate,loss";
  for (const char* key : headline_keys(head_)) header += fmt::format(",validation_{}", key);
  write_text(folder_ / kMetricsName,
             header + '\n' + rows_up_to(folder_ / kMetricsName, checkpoint.state.steps));
  metrics_.open(folder_ / kMetricsName, std::ios::app);
}

void RunFolder::save(const Checkpoint& checkpoint) {
  flush();
  sync_to_disk(folder_ / kMetricsName);
  save_checkpoint(checkpoint, checkpoint_path(folder_));
  sync_to_disk(folder_);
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

std::string describe_headline(const Scores& scores) {
  std::vector<std::string> parts;
  for (const char* key : headline_keys(scores.head)) {
    parts.push_back(fmt::format("{} {}", key, format_score(figure(scores.figures, key))));
  }
  return list_some(parts);
}

}  // namespace ag
