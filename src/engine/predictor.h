#pragma once

#include <list>

#include "engine/device.h"
#include "engine/feeder.h"
#include "engine/model_file.h"
#include "engine/tiled_plan.h"
#include "model/inference.h"

namespace ag {

// What `evaluate` and `predict` are given.
struct ModelRequest {
  std::filesystem::path model;
  std::vector<std::filesystem::path> ensemble;  // further models
  std::array<bool, 3> flips{};                  // the axes to average over
  std::vector<std::string> files;
  std::vector<std::string> overrides;
  DeviceOptions device;
  std::optional<Extent> tile;
};

// The request's models, which all predict the same thing. The first one's config says how files are read.
std::vector<Model> load_models(const ModelRequest& request);

// (channel, z, y, x): probabilities, or values in the file's units. NaN outside the mask.
using Planes = std::vector<float>;

// The likeliest class at a voxel that is inside the mask.
int likeliest(std::span<const float> planes, int64_t voxels, int64_t voxel);

// Applies models to whole volumes, tile by tile, and averages over the models and the flips.
class Predictor {
 public:
  // `host_bytes` is what the caller holds, besides what one prediction takes.
  Predictor(std::span<const Model> models, const ModelRequest& request, const Device& device,
            std::span<const Extent> extents, size_t host_bytes);

  // Takes a volume as it was read, and warns if it is unlike the training data. Its input is used up.
  Planes predict(Volume& volume);

 private:
  struct Member {
    Member(const Model& trained, const ModelRequest& request, const Device& device,
           std::span<const Extent> extents, size_t memory);

    // Adds `share` of the prediction for a volume that has been mirrored on these axes.
    void add(const Volume& prepared, const std::array<bool, 3>& mirrored, double share, Planes& sum);

    const Model& model;
    Runtime runtime;
    TiledPlan plan;
    Prediction prediction;
    Feeder feeder;
  };

  std::list<Member> members_;
  std::vector<std::array<bool, 3>> mirrorings_;
};

}  // namespace ag
