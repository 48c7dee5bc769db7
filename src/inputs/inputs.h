// Finding and checking the files that a command works on.
#pragma once

#include "base/context.h"
#include "base/error.h"
#include "model/model_file.h"

namespace ag {

// All that decides how a file's volumes are best cut into tiles.
struct FileShape {
  // Of one dataset: the extent of its chunks, and their bytes for each voxel.
  using Store = std::pair<Extent, size_t>;

  static auto fields(auto& self) {
    return std::tie(self.extent, self.stores, self.model_extents, self.is_stream);
  }
  auto operator<=>(const FileShape&) const =
      default;  // NOLINT(modernize-use-nullptr): it means the 0 in `<=> 0`

  Extent extent{};
  std::vector<Store> stores;
  std::vector<Extent> model_extents;  // on the grid of each model, once a Predictor has found those
  bool is_stream = false;             // whether any dataset is decoded as a whole
  int64_t fineness = 1;  // in a shape on a model's grid: the file's voxels that are read for each of these
};

// A file that has been opened and checked against a model. Nothing large has been read yet.
struct BatchFile {
  static auto fields(auto& self) {
    return std::tie(self.path, self.companions, self.stamps, self.shape, self.spacing, self.directions,
                    self.orientation, self.predicted_as, self.volumes, self.samples, self.has_other_time_step,
                    self.has_forcing, self.rollout_steps, self.error, self.skipped);
  }

  std::filesystem::path path;
  std::vector<std::filesystem::path> companions;  // other files that hold datasets of it
  std::vector<storage::FileStamp> stamps;         // of it and of those, when it was checked
  FileShape shape;
  std::optional<Spacing> spacing;  // as it is stored
  FileDirections directions;
  std::string orientation;
  std::string predicted_as;  // as its first input says
  int volumes = 0;
  int samples = 0;                   // 0 without that axis
  bool has_other_time_step = false;  // than the model was trained on
  bool has_forcing = false;          // an input that changes in time, and that the model does not forecast
  int rollout_steps = 1;             // from each volume
  std::string error;                 // why it has failed, at that or any later time
  bool skipped = false;

  bool is_pending() const { return error.empty() && !skipped; }
  double pending_voxels() const {
    return is_pending() ? static_cast<double>(voxel_count(shape.extent)) * volumes * rollout_steps : 0;
  }

  // Records and reports a fault that all ranks have found alike.
  void fail(std::string_view cause, const Log& log);
};

// For the FILE arguments of a command.
std::vector<std::filesystem::path> find_arguments(std::span<const std::string> arguments,
                                                  const DataConfig& data, const Log& log);
std::vector<BatchFile> check_files(std::span<const std::string> arguments, const Model& model,
                                   const Reading& reading, const Context& context);

// Refuses with all of the problems, if there are any. Empty ones are none.
void refuse_problems(std::vector<std::string> problems);

void note_missing(const std::filesystem::path& file, int64_t voxels, const Log& log);

}  // namespace ag
