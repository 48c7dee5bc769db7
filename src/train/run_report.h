// The page that shows a training run.
#pragma once

#include "train/preview.h"
#include "train/training_set.h"

namespace ag {

struct HistoryRow {
  int64_t step = 0;
  double learning_rate = 0;
  double loss = 0;
  std::vector<std::pair<std::string, double>> validation;  // by Figure::key; empty for most steps
};

struct ReportedRun {
  std::span<const HistoryRow> history;
  std::span<const float> parameters;   // for the slices and the weights
  const Scores* validation = nullptr;  // of the saved model
  std::string status;                  // a sentence for the top of the page
  bool running = false;                // the page then reloads itself
};

class RunReport {
 public:
  // The most that predicting the slices takes, on the host and the device together.
  static size_t most_memory(const Model& model, const Device& device);

  // The set must outlive this. Its volumes need not be held yet.
  RunReport(const TrainingSet& set, const Device& device, Log log);

  // Replaces the file atomically.
  void write(const std::filesystem::path& path, const ReportedRun& state);

 private:
  std::string predictions(const ReportedRun& state);

  Log log_;
  const TrainingSet& set_;
  const Volume& volume_;
  std::unique_ptr<Preview> preview_;
};

}  // namespace ag
