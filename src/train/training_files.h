#pragma once

#include "base/context.h"
#include "data/volume.h"
#include "model/model_file.h"

namespace ag {

// Opens the files of a training run and lists their volumes, which read through this object's cache.
class TrainingFiles {
 public:
  // The first file that is opened sets the model's channels, axes and units, and later files must agree with
  // it. `draft` is what the model's config follows, and must outlive the volumes.
  TrainingFiles(Model& model, Config& draft, const Context& context)
      : model_(model), draft_(draft), log_(context.log) {
    reading_.samples = context.samples;
  }

  // Call this before `open`. It sizes the cache and the number of open files for a machine with this much
  // memory.
  void configure(size_t host_memory, Orientation orientation);

  // Replaces `specs`, which the config has under `key`, by the files that they match, and returns the volumes
  // in those, or in the samples that were given in their place. What is wrong with a file is added to
  // `problems`, and warnings to `remarks`.
  std::vector<Volume> open(std::vector<PathSpec>& specs, std::string_view key,
                           std::vector<std::string>& problems, std::vector<std::string>& remarks);

  // For volumes that were opened to train on, and are held out. They get data.validation_target, if that is
  // given.
  void hold_out_targets(std::span<Volume> volumes, std::vector<std::string>& problems);

  bool all_have_dates() const { return all_have_dates_; }

  // For when data.clock has been chosen.
  void count_inputs_again(const VolumeFile& first);

  // The memory that one thread needs to decompress the largest chunk of any file opened so far.
  size_t decoding_bytes() const { return decoding_bytes_; }

  void set_cache_capacity(size_t bytes) { cache_.set_capacity(bytes); }

 private:
  const Reading& validation_reading();
  void note_time_steps(const VolumeFile& file, std::vector<std::string>& remarks);
  void note_orientation(const VolumeFile& file);
  void note_chunks(const VolumeFile& file);

  Model& model_;
  Config& draft_;
  Log log_;
  storage::BlockCache cache_{0};
  Reading reading_{draft_, cache_, true};
  std::optional<Reading> validation_reading_;
  std::string first_file_;
  std::string first_timed_;
  std::string first_oriented_;
  std::string first_unoriented_;
  size_t files_ = 0;
  bool all_have_dates_ = true;
  size_t most_kept_open_ = 0;
  size_t decoding_bytes_ = 0;
};

}  // namespace ag
