#include "config/request.h"

#include <functional>
#include <map>

#include "config/schema.h"

namespace ag {
namespace {

constexpr std::array kPlannedKeys{
    "model.spacing",    "model.channels",   "model.depth",      "model.stage",         "model.stem",
    "model.coarsening", "model.taps",       "train.steps",      "train.patch",         "train.foreground",
    "train.batch",      "train.loss",       "train.dice_prior", "train.learning_rate", "train.augment",
    "train.precision",  "model.activation", "model.cycles"};

// A user who lists the augmentations gets them at their usual sizes.
constexpr std::array kKeysOfPlannedAugmentation{"train.rotation", "train.zoom", "train.warp_chance",
                                                "train.warp_until"};

void take_keys(ConfigRequest& request, const Config& other,
               const std::function<bool(const std::string&)>& is_taken) {
  std::map<std::string, const void*> values;
  for_each_key(other,
               [&](const char* key, const auto& value, const Bounds& /*bounds*/) { values[key] = &value; });
  for_each_key(request.config, [&]<class T>(const std::string& key, T& value, const Bounds& /*bounds*/) {
    if (!is_taken(key)) return;
    value = *static_cast<const T*>(values[key]);
    request.given.insert(key);
  });
}

}  // namespace

bool ConfigRequest::leaves_open(const std::string& key) const {
  if (given.contains(key)) return false;
  if (config.model.architecture == Architecture::gcn) return key == "train.patch";
  if (key == "train.steps" && config.train.max_seconds) return false;
  if (std::ranges::count(kKeysOfPlannedAugmentation, key) > 0) return leaves_open("train.augment");
  return std::ranges::find(kPlannedKeys, key) != kPlannedKeys.end();
}

bool ConfigRequest::leaves_any_open() const {
  return std::ranges::any_of(kPlannedKeys, [&](const char* key) { return leaves_open(key); });
}

void ConfigRequest::take_open_keys(const Config& other, std::string_view prefix) {
  const ConfigRequest before = *this;
  take_keys(*this, other,
            [&](const std::string& key) { return key.starts_with(prefix) && before.leaves_open(key); });
}

void ConfigRequest::take_absent_keys(const Config& other, std::span<const std::string_view> keys) {
  take_keys(*this, other, [&](const std::string& key) {
    return !given.contains(key) && std::ranges::count(keys, key) > 0;
  });
}

}  // namespace ag
