// Facts of a model that both forms of its card give.
#pragma once

#include "model/model_file.h"

namespace ag {

// The voxel size that the network works at, if that is known.
inline std::optional<Spacing> working_spacing(const Model& model) {
  return model.config->model.resamples() ? model.config->model.spacing : model.spacing;
}

// As the unit of hd95 is named.
inline std::string spacing_unit(const Model& model) {
  return model.config->data.spacing ? "data.spacing" : model.spacing ? "um" : "voxels";
}

// The scale that the training volumes share, or are brought to. Empty where there is no such scale.
inline const Scaling& training_scale(const Model& model) {
  const Normalization& normalization = model.normalization;
  return normalization.mode == Normalize::robust ? normalization.robust.common : normalization.input;
}

// Such as "RAS". Empty if the training data had none.
inline std::string stated_orientation(const Model& model) {
  const bool is_known = model.is_anatomical || !model.config->data.orientation.empty();
  return is_known ? model.seen_orientation() : "";
}

// Empty if it has none.
inline std::string name_of_part(const DataConfig& data, const StoredScore& score) {
  if (score.group != "regions") return data.class_name(score.part);
  return score.part >= 0 && score.part < std::ssize(data.regions) ? data.regions[score.part].name : "";
}

}  // namespace ag
