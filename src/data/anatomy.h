// How a scan lies in the body, and the turn that brings it to the orientation in which a model sees it.
//
// An orientation is three letters, which say towards which side x, y and z run: "RAS" is right, anterior and
// superior.
#pragma once

#include "config/config.h"
#include "data/block.h"
#include "storage/array_source.h"

namespace ag {

// The array's affine, with its indices along the dimensions that have the three `wanted` ones of its
// `letters`. Nothing if it has none, or if the letters leave out a dimension that it takes for space.
std::optional<storage::Affine> affine_along(const storage::ArraySource& array, std::string_view letters,
                                            std::string_view wanted);

// Of an array whose dimensions have these letters, as its file states it. Empty if it does not.
std::string stated_orientation(const storage::ArraySource& array, std::string_view letters);

// For each of the model's z, y and x.
struct Turn {
  std::string axes = "zyx";  // the file's axis that lies along it
  AxisFlags reversed{};      // whether that runs the other way
};

Turn turn_between(std::string_view orientation, std::string_view wanted);

// A picture is seen in the plane of y and x, whichever way it cuts the body. `extent` is the file's own.
Turn lying_flat(Turn turn, const Extent& extent);

}  // namespace ag
