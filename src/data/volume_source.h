#pragma once

#include "data/field.h"
#include "data/volume.h"

namespace ag {

// The datasets of one file, opened and checked against one another, but not yet read.
class VolumeSource {
 public:
  VolumeSource(const std::filesystem::path& file, const Config& config, bool with_target);

  const Extent& extent() const { return inputs_.front().extent(); }
  int input_channels() const;
  int target_channels() const;

  // Whether the file has a t axis, and how many volumes that makes. Those that data.lead leaves without a
  // target are not counted where one is wanted.
  bool has_frames() const { return frames_ > 0; }
  int volumes() const { return has_frames() ? frames_ - (targets_.empty() ? 0 : data_.lead) : 1; }

  // Refuses unless the counts are those that `other`, such as "the model", has.
  void require_channels(int inputs, int targets, std::string_view other) const;

  // About the size of what read() returns.
  size_t bytes() const;

  Volume read(int index) const;

 private:
  Field open(const io::InputFile& own_file, const std::string& spec, const std::string& key);
  std::vector<uint8_t> read_mask(int frame) const;
  Channels read_target(Volume& volume, int frame) const;

  std::filesystem::path file_;
  const DataConfig& data_;
  Head head_;
  int frames_ = 0;
  std::vector<Field> inputs_;
  std::vector<Field> targets_;
  std::optional<Field> mask_;
};

}  // namespace ag
