#pragma once

#include "config/config.h"
#include "config/document.h"

namespace ag {

// The defaults that go with a config's architecture and task.
Config defaults_for(const Config& given, const Document& document);

}  // namespace ag
