// Options that several commands share.
#pragma once

#include "cli/command.h"
#include "predict/predictor.h"

namespace ag::cli {

void add_threads_option(Command& command, DeviceOptions& options);
void add_device_options(Command& command, DeviceOptions& options);
void add_overrides(Command& command, std::vector<std::string>& overrides);
void add_model_options(Command& command, ModelRequest& request);
void add_json_flag(Command& command, bool& json);
void add_overwrite_flag(Command& command, bool& overwrite);
void add_extent(Command& command, const std::string& name, const std::function<void(Extent)>& take,
                const std::string& help);

}  // namespace ag::cli
