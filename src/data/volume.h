#pragma once

#include "data/held_volume.h"
#include "data/resampler.h"
#include "data/survey.h"

namespace ag {

// One time step of a file, or a box of that. Its values stay in the file unless it is held.
struct Volume {
  int64_t voxels() const { return voxel_count(extent); }

  const Extent& file_extent() const { return resampling ? resampling->from : extent; }
  int64_t file_voxels() const { return voxel_count(file_extent()); }

  // The held values if there are any, else the file's. They are never resampled.
  void read(const Box& box, Parts parts, Block& block, Precision precision = Precision::float32) const;

  // Of a target that numbers objects. They are read from the file, on its grid, even if the volume is held.
  TrueObjects true_objects(const Box& box) const { return read_objects(*open(), frame, moved(box, origin)); }

  // A part of the box outside which no voxel exists. It takes far less time than reading, and may be empty.
  Box existing_part(const Box& box) const;

  // The box that holds its mask, once that has been surveyed. A periodic axis stays whole.
  Box region(const AxisFlags& periodic) const;

  Extent position_of(int64_t voxel) const {
    return {static_cast<int>(voxel / extent[2] / extent[1]), static_cast<int>(voxel / extent[2] % extent[1]),
            static_cast<int>(voxel % extent[2])};
  }

  // A periodic axis wraps only if the box spans it.
  Grid grid_of(const Box& box, const AxisFlags& periodic) const;

  // The same for all of it, before any resampling.
  Grid file_grid(const AxisFlags& periodic) const;

  // Of a volume that has not been surveyed yet.
  Volume cropped(const Box& box) const;

  // Over all input channels, as the model sees them.
  struct Values {
    float low = 0;
    float high = 0;
    float deviation = 0;
    int uniform_channels = 0;  // the last ones: scalars and clocks
  };

  std::filesystem::path file;
  std::string name;  // the file, and the sample and time step if it has several
  std::string target_place;
  int frame = 0;  // its number among the file's volumes
  int sample = 0;
  RolloutStep rollout;
  Extent origin{};  // within the file's volume
  Extent extent{};
  AxisFlags cut{};                        // the axes along which this is only a part of the file's volume
  std::optional<Spacing> stored_spacing;  // the file's, in micrometres
  std::optional<Spacing> spacing;         // data.spacing, else that
  FileDirections directions;              // the file's
  std::function<std::shared_ptr<const VolumeFile>()> open;

  // If it has one, `extent`, `spacing` and the survey's places are those of the model's grid, and
  // Model::read() takes boxes of that. `origin`, and all other reading, stay on the file's.
  std::optional<Resampling> resampling;

  Survey survey;
  Scaling scaling;  // of its input
  Values values;
  std::shared_ptr<const HeldVolume> held;  // its boxes count from the origin of the file's volume
};

// One of the file's volumes, which keeps the file open.
Volume volume_of(const std::shared_ptr<const VolumeFile>& file, int frame, const DataConfig& data);

std::vector<Extent> extents_of(std::span<const Volume> volumes);

// Cuts a volume into pieces that fit a core's cache. The pieces of a group share the file's chunks.
class Pieces {
 public:
  explicit Pieces(const Volume& volume, Precision precision = Precision::full)
      : Pieces(volume, {.extent = volume.file_extent()}, precision) {}

  // Of a box of the volume. The pieces' own boxes count from the volume's origin all the same.
  Pieces(const Volume& volume, const Box& box, Precision precision);

  int64_t groups() const { return groups_.size(); }
  void read(int64_t group, Parts parts, const std::function<void(const Box&, Block&)>& body) const;

  // The same, but reads only each piece's existing_part(), or one voxel if that is empty.
  using PartBody = std::function<void(const Box& piece, const Box& part, Block&)>;
  void read_existing(int64_t group, Parts parts, const PartBody& body) const;

 private:
  std::vector<Box> boxes_of(int64_t group) const;

  Volume volume_;
  Precision precision_;
  int64_t piece_voxels_;
  storage::BlockRange groups_;
};

// The number of voxels with each label, over all these surveyed volumes.
std::map<int64_t, double> label_counts(std::span<const Volume> volumes);

// Likewise, of each target channel as it is stored.
std::vector<Moments> true_values_of(std::span<const Volume> volumes);

}  // namespace ag
