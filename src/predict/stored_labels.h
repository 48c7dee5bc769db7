// Reads back the labels that `predict` has written, on the grid of the volume that they were predicted for.
#pragma once

#include "predict/label_sums.h"
#include "predict/prediction_chunks.h"

namespace ag {

class StoredLabels {
 public:
  // The model must outlive this.
  StoredLabels(const std::filesystem::path& output, const OutputFormat& format, const VolumeFile& input,
               const Model& model, storage::BlockCache& cache);

  // As the tiles of that prediction gave them. The frame is a place along the t axis of the file.
  LabelSums sums_of(int stored_frame) const;

 private:
  int32_t label_of(double value, int channel) const;

  const Config& config_;
  Field field_;
};

}  // namespace ag
