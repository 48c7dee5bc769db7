// What the user asks for, before the planner has filled in the rest.
#pragma once

#include <set>

#include "config/config.h"

namespace ag {

struct ConfigRequest {
  // Whether the planner is to choose this key. In a gcn it chooses only the patch.
  bool leaves_open(const std::string& key) const;
  bool leaves_any_open() const;

  // Sets the open keys that start with `prefix` as `other` has them, and so closes them.
  void take_open_keys(const Config& other, std::string_view prefix = "");

  Config config;  // with stand-ins for the keys that are open
  std::set<std::string> given;
};

}  // namespace ag
