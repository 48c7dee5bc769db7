#pragma once

#include "config/config.h"

namespace ag {

// TOML that reads back as the same config from a file in `folder`.
std::string format_config(const Config& config, const std::filesystem::path& folder);

}  // namespace ag
