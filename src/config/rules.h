// The rules that tie keys to one another.
#pragma once

#include "config/config.h"
#include "config/document.h"
#include "config/reader.h"

namespace ag {

// Refuses what is missing, contradictory or without effect.
void apply_rules(const Config& config, const Document& document, ConfigUse use);

}  // namespace ag
