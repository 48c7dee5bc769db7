// The config of a model: what the user asked for, with every choice made.
#pragma once

#include <memory>

#include "config/config.h"

namespace ag {

// It never changes, and its copies share one Config. A reference into it lasts as long as any copy does.
class ResolvedConfig {
 public:
  // Refuses a config that leaves something open.
  explicit ResolvedConfig(Config config);

  // Only for a model that is being planned, since it takes a model to read the volumes that settle its
  // config. This one is not checked, and follows the draft as that is filled in.
  static ResolvedConfig following(std::shared_ptr<const Config> draft) {
    return ResolvedConfig(std::move(draft));
  }

  // A move is a copy, so that none is ever empty.
  ResolvedConfig(const ResolvedConfig&) = default;
  ResolvedConfig& operator=(const ResolvedConfig&) = default;

  const Config* operator->() const { return config_.get(); }
  operator const Config&() const { return *config_; }  // NOLINT(google-explicit-constructor)

  // Another one, with a later decision that change(Config&) makes.
  template <class Change>
  [[nodiscard]] ResolvedConfig with(const Change& change) const {
    Config changed = *config_;
    change(changed);
    return ResolvedConfig(std::move(changed));
  }

 private:
  explicit ResolvedConfig(std::shared_ptr<const Config> config) : config_(std::move(config)) {}

  std::shared_ptr<const Config> config_;
};

// The first key that is yet to be chosen; null if there is none.
const char* first_open_key(const Config& config);

}  // namespace ag
