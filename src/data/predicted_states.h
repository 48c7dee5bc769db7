// What a rollout from one start has predicted so far, for its later steps to read in place of the file.
#pragma once

#include <memory>

#include "data/block.h"
#include "storage/open_file.h"

namespace ag {

// What is read must have been written. Any threads may read and write at once, if they keep to different
// voxels or steps.
class PredictedStates {
 public:
  struct Shape {
    size_t bytes() const { return sizeof(double) * voxel_count(extent) * channels * members * kept_steps; }

    Extent extent;
    int channels;
    int members;     // of an ensemble, each of which is fed its own predictions
    int kept_steps;  // each later step replaces the oldest
  };

  // They go to a scratch file unless they are to be in memory.
  PredictedStates(const Shape& shape, bool in_memory);

  // `values` are those of the box, x fastest. Steps count from 0.
  void write(int member, int step, int channel, const Box& box, std::span<const double> values);
  void read(int member, int step, int channel, const Box& box, std::span<double> values) const;

 private:
  // Calls body(place among all values, place in the box, count) for each stretch of the box.
  template <class Body>
  void for_each_stretch(int member, int step, int channel, const Box& box, const Body& body) const;

  Shape shape_;
  std::vector<double> values_;
  std::shared_ptr<storage::OpenFile> file_;
};

// Where a volume stands in a rollout. The default is no rollout, or its first step.
struct RolloutStep {
  int step = 0;
  bool is_last = true;  // so that nothing will read what it predicts
  int member = 0;
  std::shared_ptr<PredictedStates> states;
};

}  // namespace ag
