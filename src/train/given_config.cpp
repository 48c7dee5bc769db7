#include "train/given_config.h"

#include "config/reader.h"
#include "data/samples.h"

namespace ag {

ConfigRequest given_config(const anisogrid::TrainRequest& request, const Log& log) {
  std::vector<std::string> overrides = request.overrides;
  if (!request.train.empty()) overrides.push_back(std::string("data.train=") + PathSpec::kInMemory);
  if (!request.validation.empty()) overrides.push_back(std::string("data.validation=") + PathSpec::kInMemory);
  ConfigRequest given = request.config_text
                            ? parse_request(*request.config_text, "config", overrides, ConfigUse::train, log)
                            : read_request(request.config, overrides, ConfigUse::train, log);
  enable_masks(given.config.data, request.train);
  enable_masks(given.config.data, request.validation);
  return given;
}

}  // namespace ag
