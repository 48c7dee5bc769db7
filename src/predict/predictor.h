#pragma once

#include <condition_variable>

#include "predict/batch_layout.h"

namespace ag {

using anisogrid::ModelRequest;

struct Executor;
class TilePlan;

// The tile size that the request or else its first model asks for, if either does.
inline std::optional<Extent> forced_tile(const ModelRequest& request, const Model& first) {
  return request.tile ? request.tile : first.config->tile;
}

// The request's models, which all predict the same thing. The first one's config says how files are read.
// Their parameters may not be loaded yet.
std::vector<Model> open_models(const ModelRequest& request);

inline constexpr int16_t kNoLabel = -1;

// The predictions for a box of a volume. A worker keeps one, and with it its memory.
struct TileResult {
  // A probability, or a value in the file's units.
  double value(int channel, int64_t voxel) const {
    return units.undo(channel, planes[channel * voxel_count(box.extent) + voxel]);
  }

  Box box;
  // (channel, z, y, x): probabilities, or values. NaN outside the mask.
  std::vector<float> planes;
  std::vector<float> spread;     // likewise, if it is needed: the standard deviation of an ensemble's members
  Scaling units;                 // of the values; empty, for the file's own, unless float32 cannot hold those
  std::vector<int16_t> labels;   // class indices, or kNoLabel outside the mask
  std::vector<int32_t> objects;  // from a Cleaner, in place of labels: numbers from 1, or 0, or kNoLabel
  Block block;                   // free for other use between tiles
};

// What a volume's tiles need of the coarse levels, for each model and each mirroring in turn. An array is
// empty where the volume goes through the whole network.
using CoarseResults = std::vector<CellArray>;

// Applies models to boxes of volumes, and averages over the models and the flips.
// A model sees each volume at its own spacing, running as its training data did, and its results are brought
// back onto the file's grid.
class Predictor {
 public:
  // Fails those of the files that are too large for the memory or too far from a model's spacing, unless all
  // are. Then it loads the models' parameters, and brings the plan up to date.
  Predictor(std::span<Model> models, const ModelRequest& request, const Device& device,
            std::span<BatchFile> files, const TileNeeds& needs, TilePlan& plan, const Context& context);

  std::span<const Model> models() const { return models_; }
  const BatchLayout& layout() const { return layout_; }
  Partition tiles_of(const BatchFile& file) const {
    return {file.shape.extent, layout_.tile_sizes.at(file.shape)};
  }

  // Of the input of a volume that was surveyed by this plan, one for each model.
  std::vector<Scaling> scalings_of(const Volume& volume, const SurveyPlan& plan) const;

  // How many of the models and mirrorings take the file's volumes through a cut network, which makes two
  // passes before their tiles.
  int cut_views(const BatchFile& file) const;

  // Runs those passes, if any, on all cores. The ranks of `sharers` must call this together. Its threads
  // call `on_tile`, if given, for each tile of each first pass.
  CoarseResults coarse_results(const BatchFile& file, const Volume& volume, std::span<const Scaling> scalings,
                               const Context& sharers, const std::function<void(const Box&)>& on_tile = {});

  // For that worker of the layout to predict into.
  TileResult& result_of(int worker);

  // Any thread may call this. `whole_planes` is null, or (channel, z, y, x) of the whole volume. Planes that
  // need no further work go straight there, and the result then has none.
  void predict(const Volume& volume, std::span<const Scaling> scalings, const CoarseResults& coarse,
               const Box& tile, TileResult& result, float* whole_planes = nullptr);

 private:
  // The place of a box's first voxel in an array of that extent.
  struct Destination {
    float* first;  // null if no planes are wanted
    Extent extent;
  };

  // Some of the models, which follow one another.
  struct Members {
    size_t first;
    size_t count;
  };

  std::shared_ptr<Executor> take_executor();
  bool resamples(const Volume& volume) const;
  bool are_final(const Volume& volume, const TileResult& result) const;
  AxisFlags mirrored_axes(size_t model, const Volume& volume, const AxisFlags& flips) const;
  std::function<void(const Box&, Block&)> reader_of(size_t model, const Volume& volume,
                                                    const Scaling& scaling) const;
  std::vector<uint8_t> average(Members members, const Volume& volume, std::span<const Scaling> scalings,
                               const CoarseResults& coarse, TileResult& result,
                               float* whole_planes = nullptr);
  std::vector<uint8_t> add_models(Members members, double share, const Volume& volume,
                                  std::span<const Scaling> scalings, const CoarseResults& coarse,
                                  TileResult& result, float* whole_planes = nullptr);
  std::vector<uint8_t> add_resampled_models(Members members, double share, const Volume& volume,
                                            std::span<const Scaling> scalings, const CoarseResults& coarse,
                                            TileResult& result);
  void add_view(size_t model, double share, const Tile& tile, const CellArray& coarse,
                const AxisFlags& mirrored, bool is_first, TileResult& result, const Destination& planes);
  void decode_members(const Volume& volume, std::span<const Scaling> scalings, const CoarseResults& coarse,
                      TileResult& result);

  std::span<const Model> models_;
  std::vector<Element> precisions_;
  std::vector<Tiling> tilings_;
  std::vector<AxisFlags> mirrorings_;
  TileNeeds needs_;
  bool decodes_members_;  // one by one, where a mean of the networks' outputs will not do
  Profiler* profiler_;
  TilePlan& plan_;
  BatchLayout layout_;
  std::mutex mutex_;
  std::condition_variable executor_freed_;
  std::vector<Executor*> free_executors_;
};

}  // namespace ag
