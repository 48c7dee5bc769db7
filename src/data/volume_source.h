#pragma once

#include "data/field.h"
#include "data/volume.h"

namespace ag {

// The datasets of one volume, opened and checked against one another, but not yet read.
class VolumeSource {
 public:
  VolumeSource(const std::filesystem::path& file, const DataConfig& data, bool with_target);

  const Extent& extent() const { return inputs_.front().extent(); }
  int input_channels() const;
  int target_channels() const;

  // Refuses unless the counts are those that `other`, such as "the model", has.
  void require_channels(int inputs, int targets, std::string_view other) const;

  // About the size of what read() returns.
  size_t bytes() const;

  Volume read() const;

 private:
  void read_mask(Volume& volume) const;

  std::filesystem::path file_;
  const DataConfig& data_;
  std::vector<Field> inputs_;
  std::vector<Field> targets_;
  std::optional<Field> mask_;
};

}  // namespace ag
