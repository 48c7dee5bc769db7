#pragma once

#include "data/block.h"
#include "data/orientation.h"
#include "io/input_file.h"

namespace ag {

// How much of a block to read. Each includes those before it.
enum class Parts { input, target, persistence };

// With `full`, a block also gets the unrounded values of datasets that float32 cannot hold.
enum class Precision { float32, full };

// How far a file's coordinates decide the order of what is read. Its datasets are always lined up with one
// another.
enum class Orientation {
  stored,  // not at all, and axes are known by their names alone: how models of format 1 learnt their files
  file,    // time runs forward, and z, y and x run as they are stored
  model,   // time runs forward, and z, y and x run as data.direction says
};

// How a command reads its files. It must outlive them.
struct Reading {
  const Config& config;
  io::BlockCache& cache;
  bool with_target;
  int inputs = 0;  // how many channels there must be, if that is known
  Orientation orientation = Orientation::file;
};

// The datasets of one file, opened and checked against one another. Any thread may read from it.
class VolumeFile {
 public:
  VolumeFile(std::filesystem::path path, const Reading& reading);

  const std::filesystem::path& path() const { return path_; }
  const Field& first_input() const { return inputs_.front(); }
  const std::string& target_place() const { return target_place_; }  // of all its datasets, for messages
  Extent extent() const { return first_input().extent(); }
  int input_channels() const;
  int target_channels() const;  // as a block has them: a one-hot target makes one

  // Whether the file has a t axis, and how many volumes that makes. Those that data.lead leaves without a
  // target are not counted where one is wanted.
  bool has_frames() const { return frames_ > 0; }
  int volumes() const { return has_frames() ? frames_ - (targets_.empty() ? 0 : data_.lead) : 1; }

  // Frames count forward in time. This is a frame's place along the t axis of the file.
  int stored_frame(int frame) const { return time_descends_ ? frames_ - 1 - frame : frame; }

  // As the file stores them, whatever the orientation. The coordinate is the first among the inputs', or
  // null.
  const FileDirections& directions() const { return directions_; }
  const Coordinate* coordinate(char axis) const;

  // Every dataset that is read.
  std::vector<const Field*> fields() const;
  std::span<const Field> inputs() const { return inputs_; }
  std::span<const Field> targets() const { return targets_; }

  // Of every file that those come from.
  std::vector<io::FileStamp> stamps() const;

  // Refuses unless the counts are those that `other`, such as "the model", has.
  void require_channels(int inputs, int targets, std::string_view other) const;

  // Refuses a one-hot target without a channel for each of data.classes, as those are by now.
  void require_class_channels() const;

  void read(int frame, const Box& box, Parts parts, Block& block, Precision precision) const;

 private:
  io::Dataset find(const io::InputFile& own_file, const std::string& spec, const std::string& key) const;
  Field open(const io::Dataset& dataset, const std::string& key, const Reading& reading);
  void check(const Field& field, const std::string& key) const;
  void orient(Orientation orientation);
  std::vector<uint8_t> read_mask(int frame, const Box& box) const;
  void read_input(int frame, const Box& box, Block& block, Precision precision) const;

  template <class T>
  void read_target(int frame, int lead, const Box& box, const Block& block, std::vector<T>& values) const;
  bool is_one_hot() const { return data_.target_transform == TargetTransform::one_hot; }
  void read_one_hot(int frame, const Box& box, std::span<double> labels) const;
  void tell_large_ids_apart(int frame, const Box& box, std::span<double> labels) const;
  template <class T>
  void read_quantities(int frame, const Box& box, bool compares, Block& block, std::vector<T>& values) const;
  std::vector<double> read_labels(int frame, int lead, const Box& box, const Block& block) const;

  std::filesystem::path path_;
  const DataConfig& data_;
  Head head_;
  int frames_ = 0;
  bool time_descends_ = false;
  FileDirections directions_;
  std::vector<Field> inputs_;
  std::vector<Field> targets_;
  std::string target_place_;
  std::optional<Field> mask_;
};

// Opens a file again. Refuses if any of its files has changed since the stamps were taken.
std::shared_ptr<const VolumeFile> reopen(const std::filesystem::path& path,
                                         std::span<const io::FileStamp> stamps, const Reading& reading);

}  // namespace ag
