#pragma once

#include <fmt/format.h>

#include <atomic>
#include <numeric>

#include "predict/batch_layout.h"

namespace ag {

// The voxels of all files that have neither failed nor been skipped.
inline double pending_voxels_of(std::span<const BatchFile> files) {
  return std::transform_reduce(files.begin(), files.end(), 0.0, std::plus(),
                               std::mem_fn(&BatchFile::pending_voxels));
}

// Reports how far a batch has got. A rank counts only its own voxels, and assumes that the others keep pace.
class BatchProgress {
 public:
  BatchProgress(std::span<const BatchFile> files, const Context& context)
      : files_(files.size()),
        ranks_(context.ranks.size()),
        all_voxels_(pending_voxels_of(files)),
        reporter_(context.log) {}

  // Any thread may call this. `share` is the part of the work on these voxels that has been done.
  void count(const Box& tile, double share) {
    done_voxels_ += static_cast<int64_t>(share * static_cast<double>(voxel_count(tile.extent)));
  }

  // `file` is the index of the file that is being read.
  void report(size_t file) const {
    const double voxels = static_cast<double>(done_voxels_.load()) * ranks_;
    if (voxels < all_voxels_) show(voxels / all_voxels_, file + 1, voxels);
  }

  void report_end() const { show(1, files_, all_voxels_); }

 private:
  void show(double done, size_t file, double voxels) const {
    reporter_.report(done, fmt::format("file {}/{}", file, files_), voxels);
  }

  size_t files_;
  int ranks_;
  double all_voxels_;
  std::atomic<int64_t> done_voxels_ = 0;
  ProgressReporter reporter_;
};

}  // namespace ag
