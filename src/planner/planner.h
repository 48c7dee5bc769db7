// Chooses what a config leaves open: the network, the patches and the training. docs/planner.md has the
// rules.
#pragma once

#include "config/request.h"
#include "device/device.h"
#include "planner/data_facts.h"

namespace ag {

struct Choice {
  std::string key;
  std::string value;  // as TOML
  std::string reason;
};

struct RunPlan {
  Config config;
  std::vector<Choice> choices;
};

// What a kind of device does in a second, by rule of thumb. It is never measured, so a plan follows from the
// request, the data and that kind alone. With train.steps, the device has no part in it.
struct Throughput {
  double fp32;  // multiply-adds
  double bf16;
};

Throughput throughput_of(const Device& device, int ranks);

// `ranks` is the least batch. The Dice prior is left to dice_prior_of(), since it needs the volumes
// themselves.
RunPlan plan_run(const ConfigRequest& request, const DataFacts& facts, const Throughput& throughput,
                 int ranks);

// "train.patch = [10, 96, 96]: it holds ..."
std::string describe(const Choice& choice);

}  // namespace ag
