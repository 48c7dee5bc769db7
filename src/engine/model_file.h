// A trained model and its file. docs/files.md gives the format.
#pragma once

#include "data/normalize.h"
#include "model/network.h"

namespace ag {

struct Model {
  Network network() const { return {config.model, inputs, outputs}; }
  int target_channels() const { return config.data.task == Task::classify ? 1 : outputs; }

  // Turns a volume as it was read into what the network sees.
  void prepare(Volume& volume) const;

  Config config;  // resolved
  int inputs = 0;
  int outputs = 0;
  Normalization normalization;
  std::vector<float> parameters;
};

void save_model(const Model& model, const std::filesystem::path& path);
Model load_model(const std::filesystem::path& path, std::span<const std::string> overrides);

}  // namespace ag
