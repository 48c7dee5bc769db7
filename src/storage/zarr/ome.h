// The conventions of OME-Zarr, up to version 0.5.
#pragma once

#include "storage/array_source.h"
#include "storage/zarr/array_layout.h"

namespace ag::storage::zarr {

// Version 0.5 keeps them under "ome", and earlier ones among the group's other attributes.
const Json& ome_attributes(const Node& group);

// For each image of the group, the name of its array at full resolution. The first is the one to use; it is
// rare to have more. Empty if the group is no image.
std::vector<std::string> full_resolutions(const Store& store, const Node& group);

// The folders of the images of a plate, a well or a conversion by bioformats2raw, in order. Empty for any
// other node. Refuses if one is missing.
std::vector<fs::path> collected_images(const Store& store, const Node& group);

// What an image says of one of its arrays.
struct OmeLevel {
  struct Axis {
    std::string name;
    std::string unit;
    char letter;  // t, c, z, y or x; or '?'
  };

  struct Transform {
    bool is_scale;  // or else a translation
    std::vector<double> values;
  };

  AxisTags axis_tags() const;
  std::optional<Affine> affine() const;

  std::vector<Axis> axes;
  std::vector<Transform> own;     // of this level
  std::vector<Transform> shared;  // by all levels, and applied after their own
  std::vector<FileStamp> stamps;
};

// Nothing unless a group above the array lists it. Refuses, without naming the array, if the two disagree.
std::optional<OmeLevel> ome_level_of(const Store& store, const Node& array, const ArrayLayout& layout);

}  // namespace ag::storage::zarr
