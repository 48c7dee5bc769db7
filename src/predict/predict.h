#pragma once

#include "predict/prediction_file.h"

namespace ag {

struct PredictRequest : ModelRequest {
  std::filesystem::path folder;
  OutputFormat format;
  bool overwrite = false;
  bool skip_existing = false;
};

struct PredictedFiles {
  std::vector<BatchFile> files;
  std::vector<std::filesystem::path> outputs;  // one for each
};

PredictedFiles predict(const PredictRequest& request);

}  // namespace ag
