#pragma once

#include "data/anatomy.h"
#include "data/coding.h"
#include "data/forecast_time.h"
#include "data/orientation.h"
#include "data/scalars.h"
#include "storage/container.h"

namespace ag {

// How far a file's coordinates decide the order of what is read. Its datasets are always lined up with one
// another, and a scan's axes are always in the order in which the model sees them.
enum class Orientation {
  stored,  // not at all, and axes are known by their names alone: how models of format 1 learnt their files
  file,    // time runs forward, and z, y and x run as they are stored
  model,   // time runs forward, and z, y and x run as data.direction says
};

class Samples;

// How a command reads its files. It must outlive them.
struct Reading {
  const Config& config;
  storage::BlockCache& cache;
  bool with_target;
  int inputs = 0;  // how many channels there must be, if that is known
  Orientation orientation = Orientation::file;
  bool validates = false;                   // whether the target is data.validation_target, if that is given
  const Samples* samples = nullptr;         // whose names are opened as if they were files
  std::string seen_as = kUsualOrientation;  // the orientation that scans are turned to
  bool lays_flat = true;  // false for a model of arrays, which saw pictures as they were stored
  std::span<const InputChannel> channels;  // the model's, once they are known
  std::optional<double> lead_seconds;      // likewise
  bool encodes_target = false;             // as training does; `evaluate` compares with what is stored
};

// The datasets of one file, opened and checked against one another. read_block() gives their values. Any
// thread may use it.
class VolumeFile {
 public:
  VolumeFile(const std::filesystem::path& path, const Reading& reading);

  // From a file that is open, or from arrays in memory. The container need not outlive this.
  VolumeFile(const storage::Container& container, const Reading& reading);

  const std::filesystem::path& path() const { return path_; }
  const DataConfig& data() const { return data_; }
  Coding coding() const { return {config_, channels_, target_channels()}; }
  bool encodes_target() const { return encodes_target_; }
  Head head() const { return head_; }
  const AxisFlags& periodic() const { return periodic_; }  // as the model has them
  bool is_one_hot() const { return data_.target_transform == TargetTransform::one_hot; }
  const Field& first_input() const { return inputs_.front(); }
  const std::string& target_place() const { return target_place_; }  // of all its datasets, for messages
  Extent extent() const { return first_input().extent(); }
  int target_channels() const;  // as a block has them: a one-hot target makes one

  // The fields come first, each at every step of data.history, and then the uniform channels.
  int input_channels() const;

  // For those of the fields. It is empty if there is neither a lead nor a history.
  std::span<const InputChannel> lagged_channels() const { return channels_; }

  // data.scalars and data.clock, as they are so many leads after the frame.
  std::vector<double> uniform_inputs(const Frame& frame, int leads) const;
  bool has_changing_scalars() const { return std::ranges::any_of(scalars_, &Scalar::changes_in_time); }
  const std::optional<Calendar>& calendar() const { return calendar_; }

  // Along t and n, or 0 without that axis. The samples have names if each is a group.
  int steps() const { return steps_; }
  int samples() const { return samples_; }
  const std::vector<std::string>& groups() const { return groups_; }
  const Timeline& timeline() const { return timeline_; }
  SampleLayout sample_layout() const { return {samples_, steps_, groups_, timeline_, data_.input.front()}; }

  // Its volumes are the steps of one sample after another, forward in time. Where a target is wanted, those
  // steps are left out that have none after data.lead, or lack some of data.history.
  bool has_frames() const { return steps_ > 0 || samples_ > 0; }
  int volumes() const { return std::max(samples_, 1) * starts(); }
  Frame frame_of(int volume) const { return {volume / starts(), first_start() + volume % starts()}; }

  // A step's place along the t axis of the file, and a volume's among all of the file's.
  int stored_step(int step) const { return time_descends_ ? steps_ - 1 - step : step; }
  int stored_frame(int volume) const {
    return frame_of(volume).sample * std::max(steps_, 1) + stored_step(frame_of(volume).step);
  }

  // As the file stores them, whatever the orientation. The coordinate is the first among the inputs', or
  // null.
  const FileDirections& directions() const { return directions_; }
  const Coordinate* coordinate(char axis) const;

  // Such as "LPS", from the first input's affine or else from data.orientation. Empty if it is not turned.
  const std::string& orientation() const { return orientation_; }

  // Where a place of the volume, as it is read, lies by the first input's affine, in that affine's unit.
  std::optional<storage::Point> world_position(const std::array<double, 3>& place) const;

  // For the user: which datasets had to be matched to the first input in space, or could not be checked, and
  // whether gaps in time part any inputs from their targets.
  const std::vector<std::string>& pairing_notes() const { return pairing_notes_; }

  // Every dataset that is read.
  std::vector<const Field*> fields() const;
  std::span<const Field> inputs() const { return inputs_; }
  std::span<const Field> targets() const { return targets_; }
  const std::optional<Field>& mask() const { return mask_; }

  // Of every file that those come from.
  std::vector<storage::FileStamp> stamps() const;

  // Refuses unless the counts are those that `other`, such as "the model", has.
  void require_channels(int inputs, int targets, std::string_view other) const;

  // Refuses a one-hot target without a channel for each of data.classes, as those are by now.
  void require_class_channels() const;

 private:
  std::shared_ptr<const storage::ArraySource> paired(std::shared_ptr<const storage::ArraySource> dataset,
                                                     const std::string& key, bool is_in_same_file);
  int first_start() const { return targets_.empty() ? 0 : data_.longest_lag(); }
  int starts() const { return std::max(steps_, 1) - first_start() - (targets_.empty() ? 0 : data_.lead); }

  Field find(const storage::Container& container, const std::string& spec, const std::string& key,
             const Reading& reading);
  storage::ArrayReader reader_of(const std::shared_ptr<const storage::ArraySource>& dataset,
                                 const std::string& key, const Reading& reading) const;
  Field open(std::vector<storage::ArrayReader> readers, bool is_grouped, const std::string& key,
             const Reading& reading);
  void check(const Field& field, const std::string& key) const;
  void check_time() const;
  std::vector<InputChannel> find_lagged_channels() const;
  void orient(const Reading& reading);
  void turn(std::span<Field* const> fields, const Reading& reading);

  std::filesystem::path path_;
  const Config& config_;
  const DataConfig& data_;
  Head head_;
  AxisFlags periodic_;
  int steps_ = 0;
  int samples_ = 0;
  std::vector<std::string> groups_;
  bool time_descends_ = false;
  Timeline timeline_;
  FileDirections directions_;
  std::string orientation_;
  AxisFlags reversed_{};
  std::vector<Field> inputs_;
  std::vector<Field> targets_;
  std::string target_place_;
  std::optional<Field> mask_;
  std::vector<Scalar> scalars_;
  std::optional<Calendar> calendar_;
  std::vector<InputChannel> channels_;
  std::optional<double> lead_seconds_;
  bool encodes_target_;
  std::vector<std::string> pairing_notes_;
};

// Opens a file again. Refuses if any of its files has changed since the stamps were taken.
std::shared_ptr<const VolumeFile> reopen(const std::filesystem::path& path,
                                         std::span<const storage::FileStamp> stamps, const Reading& reading);

}  // namespace ag
