// Settles what a target's values mean. Where they could mean several things, these refuse with a question
// that lists the options to pass for each.
#pragma once

#include "config/reader.h"
#include "experiment/init_census.h"

namespace ag {

struct TargetEvidence {
  std::span<const Volume> volumes;
  const std::set<std::string>* given;  // the user's keys
  TargetCensus census;
  int inputs = 0;
  int channels = 0;
  bool stores_integers = false;
  bool is_complete = true;  // else the census is of a sample
  Log log;                  // has the caller's words for the options, whose lengths a question lines up
};

// For an input and a target with a nameless axis of the same length, which would be read as channels. Returns
// the axes with which it holds samples instead, if it does.
std::optional<std::string> axes_of_samples(const TargetEvidence& evidence, const std::string& axes);

// Sets the task, and where the user has not, the loss, the target's transform and the background of object
// ids.
void settle_target(Config& config, const TargetEvidence& evidence);

}  // namespace ag
