#pragma once

#include <fstream>

#include "engine/metrics.h"
#include "engine/model_file.h"

namespace ag {

// The files that a training run leaves behind.
class RunFolder {
 public:
  // Refuses a folder that already holds any of them.
  static void require_free(const std::filesystem::path& folder);

  // Creates the folder, and writes config.toml and the header of metrics.csv.
  RunFolder(std::filesystem::path folder, const Config& config);

  void record(int64_t step, double learning_rate, double loss, const Scores* validation);
  void flush();

  std::filesystem::path model_path() const;

 private:
  std::filesystem::path folder_;
  Head head_;
  std::ofstream metrics_;
};

// The figures of a validation that are shown as it goes.
std::string describe_headline(const Scores& scores);

}  // namespace ag
