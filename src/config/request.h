// What the user asks for, before the planner has filled in the rest.
#pragma once

#include <set>
#include <span>

#include "config/config.h"

namespace ag {

struct ConfigRequest {
  // Whether the planner is to choose this key. In a gcn it chooses only the patch.
  bool leaves_open(const std::string& key) const;
  bool leaves_any_open() const;

  // Sets the open keys that start with `prefix` as `other` has them, and so closes them.
  void take_open_keys(const Config& other, std::string_view prefix = "");

  // The same for those of these keys that are not given, open or not.
  void take_absent_keys(const Config& other, std::span<const std::string_view> keys);

  Config config;  // with stand-ins for the keys that are open
  std::set<std::string> given;
};

}  // namespace ag
