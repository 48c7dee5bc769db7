#include "config/resolved.h"

#include "base/error.h"

namespace ag {

const char* first_open_key(const Config& config) {
  const DataConfig& data = config.data;
  const ModelConfig& model = config.model;
  if (!data.normalize) return "data.normalize";
  if (config.head() == Head::softmax && data.classes.empty()) return "data.classes";
  if (config.head() == Head::softmax && !data.background) return "data.background";
  if (data.finds_objects() && !data.rim) return "data.rim";
  if (model.architecture == Architecture::multigrid && model.coarsening.size() + 1 != model.channels.size())
    return "model.coarsening";
  // A model's file names no training data, and need not say how it was trained.
  if (data.train.empty()) return nullptr;
  if (!config.train.patch) return "train.patch";
  if (config.train.class_weights.balanced) return "train.class_weights";
  return nullptr;
}

ResolvedConfig::ResolvedConfig(Config config) : config_(std::make_shared<const Config>(std::move(config))) {
  if (const char* key = first_open_key(*config_)) refuse("a model's config must settle {}", key);
}

}  // namespace ag
