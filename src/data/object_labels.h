// For data.target_transform = "instances": from the object ids in a file to the three classes that a model
// learns, and from its probabilities back to those classes. docs/objects.md has the method.
#pragma once

#include <unordered_map>

#include "config/config.h"
#include "data/block.h"

namespace ag {

// An object is an interior within a rim. Two interiors never touch, even where their objects do.
inline constexpr int16_t kInterior = 1;
inline constexpr int16_t kRim = 2;

// In place of a class or an object's number: a voxel that is outside the mask, or has no label.
inline constexpr int16_t kUnknown = -1;

// The true objects in a box. They are numbered afresh for each box, since ids may take all of 64 bits.
struct TrueObjects {
  std::vector<int32_t> numbers;  // for each voxel: from 1, or 0 for the background, or kUnknown
  std::vector<int64_t> ids;      // of number 1 and so on
};

// Gives the same number to the same id in all the parts of a box.
class IdNumbering {
 public:
  // `place` names the target in messages. Both must outlive this.
  IdNumbering(const DataConfig& data, const std::string& place) : data_(data), place_(place) {}

  // `stored` is empty, or has the exact integers that `values` may have rounded.
  std::vector<int32_t> numbers_of(std::span<const double> values, std::span<const int64_t> stored);

  std::vector<int64_t> ids() && { return std::move(ids_); }

 private:
  int64_t id_of(double value) const;
  int32_t number_of(int64_t id);

  const DataConfig& data_;
  const std::string& place_;
  std::unordered_map<int64_t, int32_t> numbers_;
  std::vector<int64_t> ids_;
};

// The side of a voxel along each axis, over the shortest side. Axes of length 1 do not count, and get 0.
Spacing voxel_proportions(const std::optional<Spacing>& spacing, const Extent& volume);

// For each axis, how many voxels deep a rim is that is so deep along the finest. It is at least 1, but 0
// along an axis of length 1.
Extent rim_depths(int rim, const Spacing& proportions);

// The classes of a box, with NaN for unknown voxels. `numbers` covers it and `depths` more on each side.
std::vector<double> interiors_and_rims(std::span<const int32_t> numbers, const Extent& box,
                                       const Extent& depths);

// The classes that objects are found from. `probabilities` is (class, voxel), with NaN outside the mask.
std::vector<int16_t> sure_interiors_and_rims(std::span<const float> probabilities);

}  // namespace ag
