// A trained model and its file. docs/files.md gives the format.
#pragma once

#include "base/log.h"
#include "compile/network.h"
#include "config/resolved.h"
#include "data/intensity_range.h"
#include "data/normalize.h"
#include "model/stored_scores.h"

namespace ag::storage::hdf5 {
class InputFile;
class OutputFile;
}  // namespace ag::storage::hdf5

namespace ag {

struct Model {
  Network network() const { return {config->model, inputs, outputs}; }
  int target_channels() const { return ag::target_channels(config->head(), outputs); }
  Coding coding() const { return {config, lagged_channels, outputs, normalization.target.offset}; }

  // What a voxel of a block takes: its input, target and mask.
  size_t voxel_bytes() const { return sizeof(float) * (pitch_of(inputs) + pitch_of(target_channels())) + 1; }

  // How `predict` and `evaluate` read files for it. They stay on the file's own grid.
  Reading reading(storage::BlockCache& cache, bool with_target) const {
    return {config,
            cache,
            with_target,
            inputs,
            config->data.direction ? Orientation::file : Orientation::stored,
            /*validates=*/true,
            /*samples=*/nullptr,
            seen_orientation(),
            /*lays_flat=*/is_anatomical,
            lagged_channels,
            lead_seconds};
  }

  // That of its training data. If those files stated none, data.orientation speaks for them.
  std::string seen_orientation() const {
    return is_anatomical || config->data.orientation.empty() ? kUsualOrientation : config->data.orientation;
  }

  // A box of the volume as the network sees it, given the scaling of the volume's input.
  void read(const Volume& volume, const Scaling& scaling, const Box& box, Parts parts, Block& block) const;

  // The same before any resampling, so the box is one of the file's grid.
  void read_on_file_grid(const Volume& volume, const Scaling& scaling, const Box& box, Parts parts,
                         Block& block) const;

  // A voxel of a block from read(), and an output there, in the file's units.
  struct TruthAndPrediction {
    double truth;
    double predicted;
  };
  TruthAndPrediction decode(const Coding& coding, const Scaling& scaling, const Block& block, int64_t voxel,
                            int channel, float output) const;

  // Completes a model from open_model(), and does nothing to any other.
  void load_parameters();

  // These take a surveyed volume. The second says so, and returns true, if it is far from the training data
  // in spacing or intensity.
  void require_known_labels(const Volume& volume) const;
  bool warn_if_unfamiliar(const Volume& volume, const Scaling& scaling, const Log& log) const;

  ResolvedConfig config;
  int inputs = 0;
  int outputs = 0;
  std::vector<InputChannel> lagged_channels;  // as VolumeFile has them
  std::string axes;                           // of the first training file's input, as it was read
  bool is_anatomical = false;                 // whether its training data was turned to the usual orientation
  Normalization normalization;
  std::optional<Spacing> spacing;       // of the training data
  std::optional<Spacing> file_spacing;  // as its files gave it, which data.spacing may have overruled
  // For each axis, the least and the greatest spacing that it was trained at; empty unless it resamples.
  std::vector<double> spacing_range;
  std::vector<std::string> target_units;  // of each regressed channel; empty if none has any
  std::optional<double> lead_seconds;  // what timed_steps() came to in the training files, if always the same
  std::optional<TimeStep> time_step;   // of those files, likewise
  IntensityRange intensities;
  std::vector<float> parameters;
  std::optional<int64_t> step;                                  // of training, that those are from
  std::vector<StoredScore> scores;                              // of those; empty if they were not validated
  std::shared_ptr<const storage::hdf5::InputFile> unread_file;  // from open_model() until load_parameters()
};

// Refuses a config that names a channel which the model does not predict.
void require_known_channels(const Model& model);

// Whether the file is of the format that models are stored in, as a config is not.
bool may_be_model_file(const std::filesystem::path& path);

// Whether the file says that it is a model, though it may be damaged.
bool is_model_file(const std::filesystem::path& path);

// What a checkpoint holds of a model too: its channels, classes and scalings.
void add_outline(storage::hdf5::OutputFile& file, const Model& model);
Model read_outline(const storage::hdf5::InputFile& file, Config config);

void save_model(const Model& model, const std::filesystem::path& path);

// A large model's parameters are left for load_parameters(), so that a command can first see whether it fits.
Model open_model(const std::filesystem::path& path, std::span<const std::string> overrides);

}  // namespace ag
