#include "train/preview.h"

#include "compile/dry_run.h"
#include "kernels/math/random.h"
#include "model/object_rule.h"
#include "planner/tile_cost.h"

namespace ag {
namespace {

constexpr int kShortHalo = 4;

// A halo is made of whole cells, so even a short one would be far larger than the box if they are large.
Tile preview_tile(const Network& network, const Volume& volume, const Box& box) {
  Tiling tiling = tiling_of(network, volume);
  for (int axis = 0; axis < 3; ++axis) {
    if (tiling.halo[axis] <= box.extent[axis] / 4) continue;
    tiling.halo[axis] = tiling.cell[axis] > kShortHalo ? 0 : std::min(tiling.halo[axis], kShortHalo);
  }
  return tiling.around(box, volume.extent);
}

// The model runs on whole cells anyway, so large ones are shown whole.
Box in_whole_cells(Box box, const Extent& cell, const Extent& volume) {
  for (int axis = 0; axis < 3; ++axis) {
    if (cell[axis] <= kShortHalo) continue;
    const int end = std::min(round_up(box.origin[axis] + box.extent[axis], cell[axis]), volume[axis]);
    box.origin[axis] -= box.origin[axis] % cell[axis];
    box.extent[axis] = end - box.origin[axis];
  }
  return box;
}

Prediction plan_preview(Runtime& runtime, const Tile& tile, const Config& config) {
  const Head head = config.head();
  const Capacity capacity =
      capacity_of(runtime.network().grids({tile.window.extent, tile.periodic}, tile.kept));
  return {runtime,
          capacity,
          {head, head != Head::softmax || config.data.finds_objects(), head == Head::softmax, true}};
}

// Takes a little off the side that is longest in true proportions.
void shrink(Extent& extent, const Spacing& spacing) {
  constexpr int kShortSide = 8;
  const auto length = [&](int axis) {
    return std::tuple(extent[axis] > kShortSide, extent[axis] > 1, extent[axis] * spacing[axis]);
  };
  const int longest = std::max({0, 1, 2}, [&](int a, int b) { return length(a) < length(b); });
  extent[longest] -= ceil_div(extent[longest], 12);
}

void add_voxel(Tallies& tallies, VolumeSums& sums, const Model& model, int channel,
               const VoxelValues& voxel) {
  if (model.config->head() == Head::softmax) {
    tallies[static_cast<size_t>(voxel.truth) * model.outputs + static_cast<size_t>(voxel.predicted)] += 1;
  } else if (model.config->head() == Head::sigmoid) {
    tallies[TallyLabels::cell(channel, voxel.truth == 1, voxel.predicted > 0.5F)] += 1;
  } else {
    const double error = voxel.predicted - voxel.truth;
    tallies[channel * SumErrors::kSums + SumErrors::squared] += error * error;
    tallies[channel * SumErrors::kSums + SumErrors::absolute] += std::abs(error);
    sums.targets[channel] += {1, voxel.truth, 0, voxel.truth, voxel.truth};
  }
}

}  // namespace

std::unique_ptr<Preview> Preview::within_limits(const Model& model, const Volume& volume, Backend& backend,
                                                const Limits& limits) {
  if (sizeof(float) * model.network().parameter_count() > limits.bytes) return nullptr;
  const Runtime runtime(backend, model.network(), Element::fp32);
  const Extent focus = focus_of(volume, model.config);
  const auto fits = [&](const Tile& tile) {
    const int64_t voxels = voxel_count(tile.window.extent);
    if (voxels > limits.voxels) return false;
    const size_t plan_bytes = memory_needed(runtime.network(), runtime.element(),
                                            [&](Runtime& trial) { plan_preview(trial, tile, model.config); });
    const size_t finding = model.config->data.finds_objects() ? ObjectFinder::kVoxelBytes : 0;
    return plan_bytes + voxels * (model.voxel_bytes() + finding) +
               Feeder(runtime, voxels, model.target_channels()).staging_bytes() <=
           limits.bytes;
  };
  for (Extent extent = drawn_extent(volume.extent);; shrink(extent, volume.spacing.value_or(kUnitCubes))) {
    const Box box =
        in_whole_cells(box_around(focus, extent, volume.extent), runtime.network().cell(), volume.extent);
    if (fits(preview_tile(runtime.network(), volume, box)))
      return std::make_unique<Preview>(model, volume, backend, focus, box);
    if (voxel_count(extent) == 1) return nullptr;
  }
}

Preview::Preview(const Model& model, const Volume& volume, Backend& backend, const Extent& focus,
                 const Box& box)
    : model_(model),
      volume_(volume),
      box_(box),
      runtime_(backend, model.network(), Element::fp32),
      tile_(preview_tile(runtime_.network(), volume, box)),
      prediction_(plan_preview(runtime_, tile_, model.config)),
      feeder_(runtime_, voxel_count(tile_.window.extent), model.target_channels()),
      blank_slices_(model, volume, box, focus) {
  read_window(tile_, volume.extent, {}, window_, [&](const Box& part, Block& block) {
    model.read(volume, volume.scaling, part, Parts::target, block);
  });
}

bool Preview::is_exact() const {
  return tiling_of(runtime_.network(), volume_).around(box_, volume_.extent).window.extent ==
         tile_.window.extent;
}

std::vector<int32_t> Preview::find_objects(const Box& window, const Box& computed) {
  const int64_t voxels = voxel_count(box_.extent);
  std::vector<float> planes(model_.outputs * voxels);
  for (int c = 0; c < model_.outputs; ++c) {
    copy_box(prediction_.plane(c).data(), computed.extent, within(box_, computed), &planes[c * voxels],
             box_.extent, {}, 1);
  }
  std::vector<int16_t> classes = sure_interiors_and_rims(planes);
  for_each_position(box_, [&](const Extent& position) {
    if (!window_.exists(index_in(window, position))) classes[index_in(box_, position)] = kUnknown;
  });
  return objects_in(classes, box_.extent, object_rule_for(model_, volume_, volume_.extent));
}

Preview::Result Preview::run(std::span<const float> parameters) {
  const Head head = model_.config->head();
  runtime_.write(runtime_.weights(), parameters);
  const Box last_grid = prediction_.run(feeder_.sample(window_, {}, tile_));
  // Where these lie if the box is where it is in the volume.
  const Box window{within(box_, tile_.kept).origin, tile_.window.extent};
  const Box computed = moved(last_grid, window.origin);

  const std::vector<int32_t> objects =
      model_.config->data.finds_objects() ? find_objects(window, computed) : std::vector<int32_t>();

  const Coding coding = model_.coding();
  Result result{.slices = blank_slices_};
  if (head == Head::linear) result.pairs.resize(result.slices.channels());
  VolumeSums sums;
  Tallies tallies(tally_count(head, model_.outputs));
  sums.targets.resize(model_.target_channels());
  for (int c = 0; c < model_.target_channels(); ++c) {
    const std::span<const float> predicted =
        head == Head::softmax ? prediction_.labels() : prediction_.plane(c);
    const int input = result.slices.input_beside(c);
    const auto values_at = [&](const Extent& position) {
      const int64_t v = index_in(window, position);
      if (!window_.exists(v)) return VoxelValues{};
      const auto [truth, value] =
          model_.decode(coding, volume_.scaling, window_, v, c, predicted[index_in(computed, position)]);
      return VoxelValues{volume_.scaling.undo(input, window_.input.at(v)[input]), truth, value};
    };
    const auto drawn_at = [&](const Extent& position) {
      VoxelValues voxel = values_at(position);
      if (!objects.empty() && !std::isnan(voxel.predicted))
        voxel.predicted = objects[index_in(box_, position)];
      return voxel;
    };
    if (c < result.slices.channels()) result.slices.fill(c, box_, drawn_at);
    for_each_position(box_, [&](const Extent& position) {
      const VoxelValues voxel = values_at(position);
      if (std::isnan(voxel.truth)) return;
      add_voxel(tallies, sums, model_, c, voxel);
      if (c >= std::ssize(result.pairs)) return;
      result.pairs[c].offer({math::derive_key(0, index_in(box_, position)), voxel.truth, voxel.predicted});
    });
  }
  sums.tallies = {tallies, head};
  result.scores = Evaluation({sums}, model_.config, model_.outputs).overall();
  return result;
}

}  // namespace ag
