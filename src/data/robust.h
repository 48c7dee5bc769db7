// normalize = "robust". docs/normalisation.md describes it for users.
#pragma once

#include "data/alignment.h"
#include "data/volume.h"

namespace ag {

// What a model knows of its training inputs, channel by channel.
struct RobustScaling {
  // Fits surveyed volumes. A run that starts from another model keeps the scale that its weights know, where
  // that suits the volumes.
  RobustScaling(std::span<const Volume> train, const DataConfig& data, const RobustScaling* start);
  RobustScaling() = default;

  // Whether every volume needs the distributions of its survey. Else only one with values out of bounds does,
  // and scaling_of() surveys it again.
  bool needs_distributions() const;

  Scaling scaling_of(const Volume& volume) const;

  // Whether the volume gets a scale of its own in a channel whose training volumes share one.
  bool is_on_another_scale(const Survey& survey, int channel) const;

  // "one scale for all volumes", and so on.
  std::string describe() const;

  Task task = Task::classify;
  std::vector<Reference> references;
  Scaling common;  // of values in the references' units, with bounds

 private:
  void add_uniform_channel(std::span<const Survey* const> surveys, const RobustScaling* start);
  void replace_padding(int channel, const Distribution& volume, Scaling& scaling) const;
};

}  // namespace ag
