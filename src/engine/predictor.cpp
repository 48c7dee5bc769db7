#include "engine/predictor.h"

#include <utility>

#include "base/error.h"
#include "engine/interrupt.h"
#include "kernels/math/crop.h"
#include "report/progress.h"

namespace ag {
namespace {

std::vector<std::array<bool, 3>> every_mirroring(const std::array<bool, 3>& axes) {
  std::vector<std::array<bool, 3>> mirrorings{{}};
  for (int axis = 0; axis < 3; ++axis) {
    for (size_t i = 0, count = mirrorings.size(); axes[axis] && i < count; ++i) {
      mirrorings.emplace_back(std::array(mirrorings[i]))[axis] = true;
    }
  }
  return mirrorings;
}

// Adds a tile's kept part to a plane of the whole volume, as value * scale + offset, and undoes the
// mirroring.
void paste(std::span<const float> window, const Tile& tile, const Extent& volume,
           const std::array<bool, 3>& mirrored, double scale, double offset, float* plane) {
  const Box& kept = tile.kept;
  const auto place = [&](int axis, int within) {
    const int position = tile.window.origin[axis] + within;
    return mirrored[axis] ? volume[axis] - 1 - position : position;
  };
  for (int z = kept.origin[0]; z < kept.origin[0] + kept.extent[0]; ++z) {
    for (int y = kept.origin[1]; y < kept.origin[1] + kept.extent[1]; ++y) {
      const float* from = window.data() + math::flat_index(tile.window.extent, z, y, kept.origin[2]);
      float* to = plane + math::flat_index(volume, place(0, z), place(1, y), place(2, kept.origin[2]));
      for (int x = 0; x < kept.extent[2]; ++x) {
        to[mirrored[2] ? -x : x] += static_cast<float>(from[x] * scale + offset);
      }
    }
  }
}

}  // namespace

std::vector<Model> load_models(const ModelRequest& request) {
  std::vector<Model> models{load_model(request.model, request.overrides)};
  const auto purpose = [](const Model& model) {
    const DataConfig& data = model.config.data;
    return std::tuple(model.inputs, model.outputs, model.config.head(), data.input, data.mask, data.axes,
                      data.classes, data.lead, data.target_transform);
  };
  for (const std::filesystem::path& path : request.ensemble) {
    models.push_back(load_model(path, request.overrides));
    if (purpose(models.back()) != purpose(models.front())) {
      refuse("--ensemble {}: its input datasets, task or classes are not those of {}", path.string(),
             request.model.string());
    }
  }
  return models;
}

int likeliest(std::span<const float> planes, int64_t voxels, int64_t voxel) {
  int best = 0;
  for (int c = 1; c * voxels < std::ssize(planes); ++c) {
    best = planes[c * voxels + voxel] > planes[best * voxels + voxel] ? c : best;
  }
  return best;
}

Predictor::Member::Member(const Model& trained, const ModelRequest& request, const Device& device,
                          std::span<const Extent> extents, size_t memory)
    : model(trained),
      runtime(device.backend(), model.network(), device.admit(model.config, model.inputs, model.outputs)),
      plan(fit_tiles(runtime, model.config.head(), extents, request.tile, memory)),
      prediction(runtime, plan.capacity, model.config.head()),
      feeder(runtime, plan.capacity[0], 0) {
  runtime.write(runtime.weights(), model.parameters);
}

void Predictor::Member::add(const Volume& prepared, const std::array<bool, 3>& mirrored, double share,
                            Planes& sum) {
  const Scaling& units = model.normalization.target;
  std::vector<float> window;
  for (const Tile& tile : plan.tiling.tiles(prepared.extent)) {
    stop_if_interrupted();
    prediction.run(feeder.sample(prepared, tile.window));
    window.resize(voxel_count(tile.window.extent));
    for (int c = 0; c < model.outputs; ++c) {
      prediction.read_channel(c, window);
      const bool scaled = !units.scale.empty();
      paste(window, tile, prepared.extent, mirrored, share * (scaled ? units.scale[c] : 1),
            share * (scaled ? units.offset[c] : 0), sum.data() + c * prepared.voxels());
    }
  }
}

Predictor::Predictor(std::span<const Model> models, const ModelRequest& request, const Device& device,
                     std::span<const Extent> extents, size_t host_bytes)
    : mirrorings_(every_mirroring(request.flips)) {
  const int copies = (models.size() > 1 ? 1 : 0) + (mirrorings_.size() > 1 ? 1 : 0);
  const int floats = models.front().outputs + copies * pitch_of(models.front().inputs);
  int64_t most_voxels = 0;
  for (const Extent& extent : extents) most_voxels = std::max(most_voxels, voxel_count(extent));
  host_bytes += most_voxels * floats * sizeof(float);
  device.require_host_memory(host_bytes, "the largest volume and its predictions");
  for (const Model& model : models) {
    members_.emplace_back(model, request, device, extents, device.plan_memory(host_bytes) / models.size());
  }
}

Planes Predictor::predict(Volume& volume) {
  Planes sum(volume.voxels() * members_.front().model.outputs);
  const double share = 1 / static_cast<double>(members_.size() * mirrorings_.size());
  for (Member& member : members_) {
    const bool last = &member == &members_.back();
    Volume prepared{.name = volume.name,
                    .extent = volume.extent,
                    .stored_spacing = volume.stored_spacing,
                    .input = last ? std::exchange(volume.input, {}) : volume.input,
                    .mask = volume.mask};
    member.model.prepare(prepared);
    if (last) member.model.warn_if_unfamiliar(prepared);
    member.add(prepared, {}, share, sum);
    for (const auto& axes : std::span(mirrorings_).subspan(1)) {
      member.add(prepared.mirrored(axes), axes, share, sum);
    }
  }
  for (size_t plane = 0; !volume.mask.empty() && plane < sum.size(); plane += volume.mask.size()) {
    for (size_t v = 0; v < volume.mask.size(); ++v) {
      sum[plane + v] = volume.mask[v] != 0 ? sum[plane + v] : NAN;
    }
  }
  return sum;
}

}  // namespace ag
