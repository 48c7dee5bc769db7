#pragma once

#include <span>

#include "base/log.h"
#include "config/request.h"

namespace ag {

enum class ConfigUse {
  train,  // needs [data]
  bench,  // does not
  apply,  // a model's own config, of which overrides may change only how data is read and the model is run
};

// `overrides` are the `key=value` words that replace keys. Any fault is an InputError with file, line and
// key. Keys that are absent get their fixed defaults, which suits a config that has been resolved.
Config parse_config(std::string_view text, const std::filesystem::path& file,
                    std::span<const std::string> overrides, ConfigUse use, const Log& log = {});

// For a config that the planner is to complete.
ConfigRequest read_request(const std::filesystem::path& file, std::span<const std::string> overrides,
                           ConfigUse use, const Log& log = {});
ConfigRequest parse_request(std::string_view text, const std::filesystem::path& file,
                            std::span<const std::string> overrides, ConfigUse use, const Log& log = {});

// Overrides over the defaults, unchecked against one another, since more keys are to come.
ConfigRequest parse_overrides(std::span<const std::string> overrides);

// Refuses a config whose inherited or planned keys contradict the user's, as opening its model would.
void require_consistent(const Config& config);

}  // namespace ag
