#include "train/given_config.h"

#include "config/reader.h"
#include "data/samples.h"

namespace ag {

Config given_config(const anisogrid::TrainRequest& request, const Log& log) {
  std::vector<std::string> overrides = request.overrides;
  if (!request.train.empty()) overrides.push_back(std::string("data.train=") + PathSpec::kInMemory);
  if (!request.validation.empty()) overrides.push_back(std::string("data.validation=") + PathSpec::kInMemory);
  Config config = request.config_text
                      ? parse_config(*request.config_text, "config", overrides, ConfigUse::train, log)
                      : read_config(request.config, overrides, ConfigUse::train, log);
  enable_masks(config.data, request.train);
  enable_masks(config.data, request.validation);
  return config;
}

}  // namespace ag
