#pragma once

#include "engine/predictor.h"

namespace ag {

struct PredictedFile {
  std::filesystem::path input;
  std::filesystem::path output;
};

std::vector<PredictedFile> predict(const ModelRequest& request, const std::filesystem::path& folder,
                                   bool overwrite);

}  // namespace ag
