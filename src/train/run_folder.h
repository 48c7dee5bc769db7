#pragma once

#include <fstream>

#include "base/atomic_file.h"
#include "train/checkpoint.h"
#include "train/replacement.h"
#include "train/run_report.h"

namespace ag {

// The files that a training run leaves behind. One process at a time has the folder.
class RunFolder {
 public:
  enum class Use { fresh, overwrite, resume };

  // Writes nothing that stays. Refuses a folder that is in use or, for a fresh run, that has a run's files.
  // `given_config` is the file that the run was asked for with.
  RunFolder(std::filesystem::path folder, Use use, std::filesystem::path given_config, Log log);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  // Makes the folder that of the checkpoint's run, with metrics up to its step and no further. Refuses to
  // replace a file that the run reads.
  void start(const Checkpoint& checkpoint);

  // Says that the run has finished, or that it has stopped and can be resumed. Without this, a run that was
  // to overwrite another has failed, and the other's files come back.
  void close(bool is_finished);

  void record(int64_t step, double learning_rate, double loss, const Scores* validation);
  void flush();

  // After the metrics so far have reached the disk.
  void save(const Checkpoint& checkpoint);

  // Of the steps so far, thinned if they are very many.
  std::span<const HistoryRow> history() const { return history_; }

  // Of the files in a run's folder, when that does not also hold the given config.
  static std::vector<std::filesystem::path> usual_names();

  std::filesystem::path report_path() const { return folder_ / kReportName; }
  static std::filesystem::path model_path(const std::filesystem::path& folder) { return folder / "model.h5"; }
  static std::filesystem::path checkpoint_path(const std::filesystem::path& folder) {
    return folder / "checkpoint.h5";
  }
  std::filesystem::path model_path() const { return model_path(folder_); }

 private:
  static constexpr const char* kReportName = "report.html";

  std::vector<std::filesystem::path> names() const;
  void choose_config_name();
  void require_no_input_replaced(const Model& model) const;
  void claim();
  std::string recall_rows(int64_t steps);
  void remember(HistoryRow row);

  std::filesystem::path folder_;
  Use use_;
  std::filesystem::path given_config_;
  Log log_;
  std::filesystem::path config_name_;  // of the resolved config
  std::optional<FileLock> lock_;
  std::optional<Replacement> replacement_;
  Head head_ = Head::softmax;
  std::ofstream metrics_;
  std::vector<HistoryRow> history_;
  int64_t history_stride_ = 1;
};

// The figures of a validation that are shown as it goes.
std::string describe_headline(const Scores& scores);

}  // namespace ag
