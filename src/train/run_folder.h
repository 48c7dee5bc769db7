#pragma once

#include <fstream>

#include "base/atomic_file.h"
#include "train/checkpoint.h"
#include "train/run_report.h"

namespace ag {

// The files that a training run leaves behind. One process at a time has the folder.
class RunFolder {
 public:
  enum class Use { fresh, overwrite, resume };

  // Writes nothing that stays. Refuses a folder that is in use or, for a fresh run, that has a run's files.
  RunFolder(std::filesystem::path folder, Use use);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  // Makes the folder that of the checkpoint's run, with metrics up to its step and no further.
  void start(const Checkpoint& checkpoint);

  void record(int64_t step, double learning_rate, double loss, const Scores* validation);
  void flush();

  // After the metrics so far have reached the disk.
  void save(const Checkpoint& checkpoint);

  // Of the steps so far, thinned if they are very many.
  std::span<const HistoryRow> history() const { return history_; }

  std::filesystem::path report_path() const { return folder_ / "report.html"; }
  static std::filesystem::path model_path(const std::filesystem::path& folder) { return folder / "model.h5"; }
  static std::filesystem::path checkpoint_path(const std::filesystem::path& folder) {
    return folder / "checkpoint.h5";
  }
  std::filesystem::path model_path() const { return model_path(folder_); }

 private:
  std::vector<std::filesystem::path> files() const;
  void set_old_files_aside() const;
  void claim();
  std::string recall_rows(int64_t steps);
  void remember(HistoryRow row);

  std::filesystem::path folder_;
  Use use_;
  std::optional<FileLock> lock_;
  Head head_ = Head::softmax;
  std::ofstream metrics_;
  std::vector<HistoryRow> history_;
  int64_t history_stride_ = 1;
};

// The figures of a validation that are shown as it goes.
std::string describe_headline(const Scores& scores);

}  // namespace ag
