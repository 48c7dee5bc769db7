#include "train/run_folder.h"

#include <fmt/format.h>

#include <sstream>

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
constexpr const char* kLockName = ".lock";

std::vector<const char*> headline_keys(Head head) {
  return head == Head::linear ? std::vector{"rmse", "mae", "r2"} : std::vector{"mean_dice", "accuracy"};
}

}  // namespace

RunFolder::RunFolder(fs::path folder, Use use) : folder_(std::move(folder)), use_(use) {
  if (std::error_code ignored; fs::exists(folder_, ignored)) claim();
}

RunFolder::~RunFolder() {
  if (std::error_code ignored; lock_) fs::remove(folder_ / kLockName, ignored);
}

std::vector<fs::path> RunFolder::files() const {
  return {model_path(), checkpoint_path(folder_), folder_ / kConfigName, folder_ / kMetricsName,
          report_path()};
}

void RunFolder::set_old_files_aside() const {
  fs::path aside = folder_ / "previous";
  for (int number = 2; fs::exists(aside); ++number) aside = folder_ / fmt::format("previous_{}", number);
  for (const fs::path& file : files()) {
    if (!fs::exists(file)) continue;
    if (fs::create_directory(aside))
      note("there is no checkpoint, so the run starts afresh; what was there is now in " + aside.string());
    fs::rename(file, aside / file.filename());
  }
}

void RunFolder::claim() {
  for (const fs::path& file : files()) {
    if (std::error_code ignored; use_ == Use::fresh && fs::exists(file, ignored)) {
      refuse("{} already exists; choose another folder with -o, or pass --resume or --overwrite",
             file.string());
    }
  }
  make_output_folder(folder_);
  lock_.emplace(folder_ / kLockName, folder_);
}

// Those of metrics.csv that are whole and go up to `steps`.
std::string RunFolder::recall_rows(int64_t steps) {
  std::ifstream file(folder_ / kMetricsName);
  std::string rows;
  int64_t last = 0;
  for (std::string line; last < steps && std::getline(file, line) && !file.eof();) {
    std::istringstream cells(line);
    const auto next = [&] {
      std::string cell;
      return std::getline(cells, cell, ',') && !cell.empty() ? std::strtod(cell.c_str(), nullptr) : NAN;
    };
    const double step = next();
    if (!(step > static_cast<double>(last) && step <= static_cast<double>(steps))) continue;
    HistoryRow row{last = static_cast<int64_t>(step), next(), next()};
    for (const char* key : headline_keys(head_)) {
      if (const double value = next(); !std::isnan(value)) row.validation.emplace_back(key, value);
    }
    remember(std::move(row));
    rows += line + '\n';
  }
  if (last < steps)
    note(fmt::format("warning: {} has lost its rows from step {} to {}", kMetricsName, last + 1, steps));
  return rows;
}

void RunFolder::remember(HistoryRow row) {
  constexpr int64_t kMostPlainRows = 1 << 17;
  const auto is_thinned = [&](const HistoryRow& other) {
    return other.validation.empty() && other.step % history_stride_ != 0;
  };
  if (row.step > kMostPlainRows * history_stride_) {
    history_stride_ *= 2;
    std::erase_if(history_, is_thinned);
  }
  if (!history_.empty() && is_thinned(history_.back())) history_.pop_back();
  history_.push_back(std::move(row));
}

void RunFolder::start(const Checkpoint& checkpoint) {
  if (!lock_) {
    // A run that has appeared there meanwhile is another process's.
    if (use_ == Use::resume) use_ = Use::fresh;
    claim();
  }
  if (use_ == Use::resume && !fs::exists(checkpoint_path(folder_))) set_old_files_aside();
  if (use_ == Use::overwrite) {
    const std::optional<PathSpec>& start = checkpoint.model.config.train.start_from;
    if (std::error_code ignored; !start || !fs::equivalent(start->path(), model_path(), ignored))
      fs::remove(model_path());
    fs::remove(report_path());
  }
  // First, so that a folder with any of this run's files has its checkpoint.
  save_checkpoint(checkpoint, checkpoint_path(folder_));
  write_text(folder_ / kConfigName, format_config(checkpoint.model.config, folder_));
  head_ = checkpoint.model.config.head();
  std::string header = "step,learning_rate,loss";
  for (const char* key : headline_keys(head_)) header += fmt::format(",validation_{}", key);
  write_text(folder_ / kMetricsName, header + '\n' + recall_rows(checkpoint.state.steps));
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
  HistoryRow row{step, learning_rate, loss};
  for (const char* key : headline_keys(head_)) {
    const double value = validation ? figure(validation->figures, key) : NAN;
    metrics_ << ',' << as_csv_number(value);
    if (!std::isnan(value)) row.validation.emplace_back(key, value);
  }
  remember(std::move(row));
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
