#pragma once

#include "config/config.h"
#include "config/document.h"

namespace ag {

// The document's values, over the defaults that go with its architecture and task. No rule is applied.
Config decode_config(const Document& document);

}  // namespace ag
