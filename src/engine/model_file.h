// A trained model and its file. docs/files.md gives the format.
#pragma once

#include "data/familiar.h"
#include "data/normalize.h"
#include "model/network.h"

namespace ag {

struct Model {
  Network network() const { return {config.model, inputs, outputs}; }
  int target_channels() const { return ag::target_channels(config.head(), outputs); }

  // Turns a volume as it was read into what the network sees.
  void prepare(Volume& volume) const;

  // Says so if a prepared volume is far from the training data in spacing or intensity.
  void warn_if_unfamiliar(const Volume& volume) const;

  Config config;  // resolved
  int inputs = 0;
  int outputs = 0;
  Normalization normalization;
  std::optional<Spacing> spacing;       // of the training data
  std::optional<Spacing> file_spacing;  // as its files gave it, which data.spacing may have overruled
  Familiar familiar;
  std::vector<float> parameters;
};

void save_model(const Model& model, const std::filesystem::path& path);
Model load_model(const std::filesystem::path& path, std::span<const std::string> overrides);

}  // namespace ag
