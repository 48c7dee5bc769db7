// A batch's layout, and the compiled programs that compute its tiles. One plan can serve call after call.
#pragma once

#include <deque>

#include "device/feeder.h"
#include "predict/predictor.h"

namespace ag {

// A back end, with the programs of every model. It serves one worker at a time.
struct Executor {
  struct Member {
    Member(Backend& backend, const Model& model, Element precision, const ModelLayout& layout,
           const Prediction::Form& form, Profiler* profiler);

    Runtime runtime;
    TilePrograms<Prediction> programs;
    Feeder feeder;
  };

  std::unique_ptr<Backend> own_backend;
  std::deque<Member> members;
};

// Of all the plans that are kept between calls. Spare arrays for results may take a third as much again.
size_t most_kept_bytes(const Device& device);

// Every request must have the same models and device, which outlive the plan.
class TilePlan {
 public:
  const std::vector<Tiling>& tilings_of(std::span<const Model> models);

  // As lay_out(), which is skipped if the request is like the last. The first call may be the only one, so
  // its tiles are small enough to touch little memory. Later ones take larger tiles, whose memory is kept.
  const BatchLayout& lay_out_for(LayoutRequest request, const Device& device, const Context& context);

  // For that layout, once the models have their parameters. Those of an earlier one stay if they have room.
  std::deque<Executor>& executors(const LayoutRequest& request, const Device& device, Profiler* profiler);

  TileResult& result_of(int worker) { return results_.at(worker); }

  // Of the executors and the workers' buffers.
  size_t bytes() const { return executors_.empty() ? 0 : compiled_.plan_bytes; }
  void free_memory();

 private:
  // All that a layout depends on, beside the models and the device.
  struct Task {
    bool operator==(const Task&) const = default;

    std::string files;  // the shape, directions and number of volumes of each, packed
    TileNeeds needs;
    AxisFlags flips;
    std::optional<Extent> tile;
    size_t kept_bytes;
  };

  static Task task_of(const LayoutRequest& request);

  std::vector<Tiling> tilings_;
  std::optional<Task> task_;
  BatchLayout layout_;
  BatchLayout compiled_;  // that the executors were made for
  bool is_admitted_ = false;
  std::deque<Executor> executors_;
  std::vector<TileResult> results_;
};

}  // namespace ag
