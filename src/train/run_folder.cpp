#include "train/run_folder.h"

#include <fmt/format.h>

#include <sstream>

#include "base/error.h"
#include "base/files_in_use.h"
#include "base/text.h"
#include "config/reader.h"
#include "config/writer.h"
#include "data/files.h"
#include "render/table.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigName = "config.toml";
constexpr const char* kOtherConfigName = "config.resolved.toml";
constexpr const char* kMetricsName = "metrics.csv";
constexpr const char* kLockName = ".lock";

std::vector<const char*> headline_keys(Head head) {
  return head == Head::linear ? std::vector{"rmse", "mae", "r2"} : std::vector{"mean_dice", "accuracy"};
}

// Whether the config is just as the program would write it, and so has nothing of the user's to lose.
bool is_as_written(const fs::path& config, const fs::path& folder) {
  std::ifstream file(config);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  bool is_same = false;
  // It may be valid only with this command's --set.
  static_cast<void>(input_error_of(
      [&] { is_same = text == format_config(parse_config(text, config, {}, ConfigUse::bench), folder); }));
  return is_same;
}

}  // namespace

RunFolder::RunFolder(fs::path folder, Use use, fs::path given_config, Log log)
    : folder_(std::move(folder)), use_(use), given_config_(std::move(given_config)), log_(std::move(log)) {
  if (std::error_code ignored; fs::exists(folder_, ignored)) claim();
}

RunFolder::~RunFolder() {
  replacement_.reset();
  // A lock file is empty, so any other is somebody's own.
  std::error_code ignored;
  if (lock_ && fs::is_empty(folder_ / kLockName, ignored)) fs::remove(folder_ / kLockName, ignored);
}

std::vector<fs::path> RunFolder::usual_names() {
  return {checkpoint_path({}), kConfigName, kMetricsName, kReportName, model_path({})};
}

std::vector<fs::path> RunFolder::names() const {
  std::vector<fs::path> all = usual_names();
  std::ranges::replace(all, fs::path(kConfigName), config_name_);
  return all;
}

// The folder's config.toml may be the very config that was given. It then stays as it is, unless the run is
// resumed and the program itself wrote that text.
void RunFolder::choose_config_name() {
  std::error_code ignored;
  config_name_ = fs::exists(folder_ / kOtherConfigName, ignored) ? kOtherConfigName : kConfigName;
  if (!fs::equivalent(given_config_, folder_ / config_name_, ignored)) return;
  if (use_ == Use::resume && fs::exists(checkpoint_path(folder_), ignored) &&
      is_as_written(given_config_, folder_))
    return;
  if (config_name_ == kOtherConfigName) {
    refuse(
        "{} would be replaced, but it is this command's config; copy it, or choose another folder with "
        "`folder`",
        given_config_.string());
  }
  config_name_ = kOtherConfigName;
}

void RunFolder::claim() {
  choose_config_name();
  for (const fs::path& name : names()) {
    if (std::error_code ignored; use_ == Use::fresh && fs::exists(folder_ / name, ignored)) {
      refuse("{} already exists; choose another folder with `folder`, or pass `resume` or `overwrite`",
             (folder_ / name).string());
    }
  }
  make_output_folder(folder_);
  lock_.emplace(folder_ / kLockName, folder_);
}

void RunFolder::require_no_input_replaced(const Model& model) const {
  const Config& config = model.config;
  if (std::ranges::none_of(names(), [&](const fs::path& name) { return fs::exists(folder_ / name); })) return;
  FilesInUse in_use;
  if (std::error_code ignored; !fs::equivalent(given_config_, folder_ / config_name_, ignored))
    in_use.add_input(given_config_, "the config");
  if (use_ == Use::overwrite && config.train.start_from)
    in_use.add_input(config.train.start_from->path(), "train.start_from");
  storage::BlockCache cache(0);
  Reading reading{config, cache, true, model.inputs};
  for (const std::vector<PathSpec>* files : {&config.data.train, &config.data.validation}) {
    for (const PathSpec& file : *files) {
      if (file.is_in_memory()) continue;
      const auto add_sources = [&](bool validates) {
        reading.validates = validates;
        for (const storage::FileStamp& source : VolumeFile(file.path(), reading).stamps())
          in_use.add_input(source.path(), "the data of " + file.path().string());
      };
      add_sources(files == &config.data.validation);
      // Only the files that are held out need have a validation target.
      if (config.data.validation_fraction > 0 && !config.data.validation_target.empty())
        static_cast<void>(input_error_of([&] { add_sources(true); }));
    }
  }
  for (const fs::path& name : names()) in_use.require_free(folder_ / name);
  if (use_ != Use::overwrite) return;
  for (const fs::path& file : {model_path(folder_), checkpoint_path(folder_)}) require_no_data(file);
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
    log_.note(fmt::format("warning: {} has lost its rows from step {} to {}", kMetricsName, last + 1, steps));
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
  require_no_input_replaced(checkpoint.model);
  if (use_ == Use::resume && !fs::exists(checkpoint_path(folder_)))
    Replacement(folder_, names(), log_).keep_old("there is no checkpoint, so the run starts afresh");
  if (use_ == Use::overwrite) replacement_.emplace(folder_, names(), log_, model_path({}));
  if (config_name_ != kConfigName)
    log_.note(fmt::format("{} stays as it is, and the resolved config goes to {}",
                          (folder_ / kConfigName).string(), kOtherConfigName));
  // First, so that a folder with any of this run's files has its checkpoint.
  save_checkpoint(checkpoint, checkpoint_path(folder_));
  write_text(folder_ / config_name_, format_config(checkpoint.model.config, folder_));
  head_ = checkpoint.model.config->head();
  std::string header = "step,learning_rate,loss";
  for (const char* key : headline_keys(head_)) header += fmt::format(",validation_{}", key);
  write_text(folder_ / kMetricsName, header + '\n' + recall_rows(checkpoint.state.steps));
  metrics_.open(folder_ / kMetricsName, std::ios::app);
}

void RunFolder::close(bool is_finished) {
  if (!replacement_) return;
  if (is_finished) return replacement_->discard_old();
  replacement_->keep_old("the run has not finished");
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
  for (const Figure& one : scores.figures) {
    const bool is_of_objects = std::string_view(one.key).find("object") != std::string_view::npos;
    if (is_of_objects && !std::isnan(one.value))
      parts.push_back(fmt::format("{} {}", one.key, format_figure(one)));
  }
  for (const char* key : headline_keys(scores.head)) {
    parts.push_back(fmt::format("{} {}", key, format_score(figure(scores.figures, key))));
  }
  return list_some(parts) +
         (scores.coverage.is_sparse() ? " (" + describe_sparse(scores.coverage) + ")" : "");
}

}  // namespace ag
