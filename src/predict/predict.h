#pragma once

#include "predict/prediction_file.h"

namespace ag {

struct PredictRequest : anisogrid::PredictRequest {
  OutputFormat format;  // as the members above ask for it
};

struct PredictedFiles {
  std::vector<BatchFile> files;
  std::vector<std::filesystem::path> outputs;  // one for each
};

PredictedFiles predict(const PredictRequest& request, const Context& context);

}  // namespace ag
