#pragma once

#include "base/log.h"
#include "config/request.h"

namespace ag {

// The config that a request asks for: its file or text, with its overrides, and with its samples in place of
// the files that they replace.
ConfigRequest given_config(const anisogrid::TrainRequest& request, const Log& log);

}  // namespace ag
