#pragma once

#include <fstream>

#include "base/atomic_file.h"
#include "engine/checkpoint.h"
#include "engine/metrics.h"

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

  static std::filesystem::path model_path(const std::filesystem::path& folder) { return folder / "model.h5"; }
  static std::filesystem::path checkpoint_path(const std::filesystem::path& folder) {
    return folder / "checkpoint.h5";
  }
  std::filesystem::path model_path() const { return model_path(folder_); }

 private:
  void claim();

  std::filesystem::path folder_;
  Use use_;
  std::optional<FileLock> lock_;
  Head head_ = Head::softmax;
  std::ofstream metrics_;
};

// The figures of a validation that are shown as it goes.
std::string describe_headline(const Scores& scores);

}  // namespace ag
