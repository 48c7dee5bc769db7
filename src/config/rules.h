// The rules that tie keys to one another.
#pragma once

#include "base/error.h"
#include "config/config.h"
#include "config/document.h"
#include "config/reader.h"

namespace ag {

// The refusal of a value that would have no effect with the other settings.
struct NoEffect : InputError {
  NoEffect(const Document& document, const std::string& idle_key, std::string_view why)
      : InputError(document.complaint(idle_key, fmt::format("has no effect {}", why))),
        key(idle_key),
        reason(why) {}

  std::string key;
  std::string reason;
};

// Refuses names and axes with which no file could be read, whatever the other keys.
void check_dataset_keys(const DataConfig& data, const Document& document);

// Refuses what is missing, contradictory or without effect.
void apply_rules(const Config& config, const Document& document, ConfigUse use);

}  // namespace ag
