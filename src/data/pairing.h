// Puts a case's label, mask or further input on the grid of its first input, by where their headers say that
// they lie. docs/cases.md has the rules.
#pragma once

#include "storage/array_source.h"

namespace ag {

struct PairingRules {
  bool has_labels = false;      // whole numbers or flags, which the nearest voxel resamples rightly
  bool is_zero_beyond = false;  // whether 0 is right for the voxels that a cropped array lacks
  bool by_index = false;        // whether arrays of one shape go together even if their headers disagree
};

struct Pairing {
  std::shared_ptr<const storage::ArraySource> array;  // whose voxels are the image's, index by index
  std::string note;                                   // for the user, unless the two simply agree
};

// Refuses, with both geometries, where they disagree and cannot be matched beyond doubt.
Pairing pair_with(const storage::ArraySource& image, std::shared_ptr<const storage::ArraySource> array,
                  const PairingRules& rules);

// A whole data set may be alike, and then a few notes say it all.
std::vector<std::string> first_notes(std::vector<std::string> notes);

}  // namespace ag
