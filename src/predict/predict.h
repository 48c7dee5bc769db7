#pragma once

#include "predict/prediction_file.h"
#include "storage/memory_sink.h"

namespace ag {

struct PredictRequest : anisogrid::PredictRequest {
  OutputFormat format;  // as the members above ask for it
};

struct PredictedFiles {
  std::vector<BatchFile> files;
  std::vector<std::filesystem::path> outputs;  // one for each, if the request has a folder
  std::vector<storage::NamedArrays> arrays;    // one for each, if it has none
};

PredictedFiles predict(const PredictRequest& request, const Context& context);

}  // namespace ag
