#pragma once

#include <set>
#include <span>

#include "base/log.h"
#include "config/config.h"

namespace ag {

enum class ConfigUse {
  train,  // needs [data]
  bench,  // does not
  apply,  // a model's own config, of which overrides may change only how data is read and the model is run
};

// `overrides` are the `key=value` words that replace keys. Any fault is an InputError with file, line and
// key.
Config read_config(const std::filesystem::path& file, std::span<const std::string> overrides, ConfigUse use,
                   const Log& log = {});
Config parse_config(std::string_view text, const std::filesystem::path& file,
                    std::span<const std::string> overrides, ConfigUse use, const Log& log = {});

// Overrides over the defaults, unchecked against one another, since more keys are to come.
struct PartialConfig {
  Config config;
  std::set<std::string> given;
};
PartialConfig parse_overrides(std::span<const std::string> overrides);

}  // namespace ag
