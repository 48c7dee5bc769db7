#pragma once

#include <span>

#include "config/request.h"

namespace ag {

// TOML that reads back as the same config from a file in `folder`.
std::string format_config(const Config& config, const std::filesystem::path& folder);

// The same, without the keys that are left open.
std::string format_request(const ConfigRequest& request, const std::filesystem::path& folder);

struct ConfigLine {
  std::string key;
  std::string value;           // as TOML; empty to leave the key out
  std::string comment;         // goes above it; names in it must have been through toml_string
  bool is_suggestion = false;  // is itself commented out
};

// The two halves of format_config: a line for each key, and the text of some of them.
std::vector<ConfigLine> lines_of(const Config& config, const std::filesystem::path& folder);
std::string format_lines(std::span<const ConfigLine> lines);

// The shortest that reads back the same.
std::string toml_float(double value);

}  // namespace ag
