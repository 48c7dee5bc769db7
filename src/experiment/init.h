#pragma once

#include "device/device.h"

namespace ag {

struct InitRequest {
  std::vector<std::string> files;
  std::filesystem::path output;        // the config to write
  std::vector<std::string> overrides;  // are taken as they are, and written too
  DeviceOptions device;
  bool overwrite = false;
};

struct InitResult {
  std::filesystem::path path;
  std::string text;
  Config config;                   // as train will read it
  std::optional<Spacing> spacing;  // data.spacing, else the files'
  size_t training_files = 0;
  size_t validation_files = 0;
};

// Writes a commented config that fits the files.
InitResult init(const InitRequest& request, const Context& context);

}  // namespace ag
