#pragma once

#include "config/config.h"

namespace ag {

// Every key in order, with its value as TOML, or nothing where it is unset.
std::vector<std::pair<std::string, std::string>> config_values(const Config& config,
                                                               const std::filesystem::path& folder);

// TOML that reads back as the same config from a file in `folder`.
std::string format_config(const Config& config, const std::filesystem::path& folder);

}  // namespace ag
