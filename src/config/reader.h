#pragma once

#include <set>
#include <span>

#include "config/config.h"

namespace ag {

enum class ConfigUse {
  train,  // needs [data]
  bench,  // does not
  apply,  // a model's own config, of which overrides may change only how data is read and the model is run
};

// `overrides` are the `key=value` words of --set. Any fault is an InputError with file, line and key.
Config read_config(const std::filesystem::path& file, std::span<const std::string> overrides, ConfigUse use);
Config parse_config(std::string_view text, const std::filesystem::path& file,
                    std::span<const std::string> overrides, ConfigUse use);

// The words of --set over the defaults, unchecked against one another, since more keys are to come.
struct PartialConfig {
  Config config;
  std::set<std::string> given;
};
PartialConfig parse_overrides(std::span<const std::string> overrides);

}  // namespace ag
