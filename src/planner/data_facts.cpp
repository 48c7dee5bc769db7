#include "planner/data_facts.h"

#include "data/spacing.h"
#include "data/structures.h"
#include "data/tiles.h"
#include "model/model_grid.h"

namespace ag {
namespace {

Extent median_of(std::vector<Extent> extents) {
  Extent median{};
  for (int axis = 0; axis < 3 && !extents.empty(); ++axis) {
    std::ranges::sort(extents, {}, [&](const Extent& extent) { return extent[axis]; });
    median[axis] = extents[extents.size() / 2][axis];
  }
  return median;
}

bool is_foreground_label(int64_t label, const Config& config) {
  return label != config.data.background_class();
}

// Labels are examined on their files' grids, and the sizes are those on the model's.
Extent largest_object(const Model& model, std::span<const Volume> volumes, std::span<const Volume> seen) {
  constexpr size_t kExamined = 5;
  constexpr int64_t kMostVoxels = 1 << 24;
  std::map<int64_t, std::vector<Extent>> objects;
  int64_t examined = 0;
  for (const size_t i : spread_over(volumes, kExamined)) {
    if (examined >= kMostVoxels / 2) break;
    const Volume part = volumes[i].cropped(box_to_examine(volumes[i], model.config, i, kMostVoxels));
    examined += part.voxels();
    std::vector<Component> structures = structures_of(part, model.config);
    std::ranges::stable_sort(structures, {}, &Component::voxels);
    // Specks do not count: a class's typical object is the one that holds its median voxel.
    std::map<int64_t, int64_t> left;
    for (const Component& structure : structures) left[structure.label] += structure.voxels;
    for (const Component& structure : structures) {
      int64_t& twice_to_go = left[structure.label];
      if (twice_to_go <= 0 || (twice_to_go -= 2 * structure.voxels) > 0) continue;
      int spanned = 0;
      Extent size = structure.box.extent;
      for (int axis = 0; axis < 3; ++axis) {
        spanned += part.extent[axis] > 1 && size[axis] >= 0.95 * part.extent[axis] ? 1 : 0;
        size[axis] = static_cast<int>(
            ceil_div<int64_t>(int64_t{size[axis]} * seen[i].extent[axis], volumes[i].extent[axis]));
      }
      if (spanned < 2) objects[structure.label].push_back(size);
    }
  }
  Extent largest{};
  for (const auto& [label, extents] : objects)
    largest = std::max(largest, median_of(extents),
                       [](const Extent& a, const Extent& b) { return voxel_count(a) < voxel_count(b); });
  return largest;
}

std::array<double, 3> largest_offsets(const Config& config, std::span<const Volume> volumes) {
  constexpr size_t kExamined = 64;
  constexpr size_t kSamples = 128;
  struct Sums {
    double count = 0;
    double sum = 0;
    double squares = 0;
  };
  // For each class and axis, of its positions from the volume's centre and from the centre of all classes.
  std::map<int64_t, std::array<Sums, 6>> found;
  for (const size_t i : spread_over(volumes, kExamined)) {
    const Volume& volume = volumes[i];
    std::vector<std::pair<int64_t, Extent>> samples;
    for (const auto& [label, sample] : volume.survey.labelled_voxels) {
      if (!is_foreground_label(label, config)) continue;
      const std::vector<int64_t> voxels = sample.voxels();
      for (size_t k = 0; k < kSamples; ++k)
        samples.emplace_back(label, volume.position_of(voxels[k % voxels.size()]));
    }
    for (int axis = 0; axis < 3; ++axis) {
      std::array centres{(volume.extent[axis] - 1) / 2.0, 0.0};
      for (const auto& [label, at] : samples) centres[1] += at[axis] / static_cast<double>(samples.size());
      for (const auto& [label, at] : samples) {
        for (int from = 0; from < 2; ++from) {
          Sums& sums = found[label][2 * axis + from];
          const double distance = at[axis] - centres[from];
          sums = {sums.count + 1, sums.sum + distance, sums.squares + distance * distance};
        }
      }
    }
  }
  std::array<double, 3> offsets{};
  for (const auto& [label, all] : found) {
    for (size_t k = 0; k < all.size(); ++k) {
      const double mean = all[k].sum / all[k].count;
      // A voxel's own width keeps the deviation over zero.
      const double deviation = std::sqrt(all[k].squares / all[k].count - mean * mean + 1.0 / 12);
      offsets[k / 2] = std::max(offsets[k / 2], std::abs(mean) / deviation);
    }
  }
  return offsets;
}

double farthest_target(std::span<const Volume> volumes) {
  std::vector<Moments> channels;
  for (const Volume& volume : volumes) add_each(channels, volume.survey.target);
  double farthest = 0;
  for (const Moments& values : channels) {
    if (values.deviation() > 0)
      farthest = std::max(farthest,
                          std::max(values.high - values.mean, values.mean - values.low) / values.deviation());
  }
  return farthest;
}

}  // namespace

DataFacts DataFacts::coarsened(const Extent& factor) const {
  DataFacts coarse = *this;
  coarse.voxels /= static_cast<double>(voxel_count(factor));
  for (int axis = 0; axis < 3; ++axis) {
    for (Extent* extent : {&coarse.typical, &coarse.largest, &coarse.object})
      (*extent)[axis] = ceil_div((*extent)[axis], factor[axis]);
    coarse.texture.thickness[axis] /= factor[axis];
    if (coarse.spacing) (*coarse.spacing)[axis] *= factor[axis];
  }
  return coarse;
}

DataFacts facts_of_shapes(const Model& model, std::span<const Volume> volumes) {
  DataFacts facts{
      .inputs = model.inputs, .outputs = model.outputs, .spacing = median_spacing(volumes, &Volume::spacing)};
  if (model.config->model.resamples()) facts.spacing = model.config->model.spacing;
  std::vector<Extent> extents;
  size_t with_margins = 0;
  for (const Volume& volume : volumes) {
    const Box box = volume.region(model.config->model.periodic());
    extents.push_back(box.extent);
    facts.voxels += static_cast<double>(voxel_count(box.extent));
    with_margins += box.origin != Extent{} ? 1 : 0;
  }
  facts.extents = extents_of(volumes);
  facts.largest = enclosing(extents);
  // However many tiny volumes there are, they hold few of the voxels.
  const double mean = facts.voxels / static_cast<double>(extents.size());
  std::erase_if(extents,
                [&](const Extent& extent) { return 8 * static_cast<double>(voxel_count(extent)) < mean; });
  facts.typical = median_of(extents);
  facts.has_margins = 2 * with_margins > volumes.size();
  return facts;
}

DataFacts facts_of(const Model& model, std::span<const Volume> on_file_grids) {
  const std::vector<Volume> volumes = all_on_model_grid(model, on_file_grids);
  DataFacts facts = facts_of_shapes(model, volumes);
  facts.texture = texture_of(model, volumes);
  double counted = 0;
  std::map<int64_t, double> counts;
  for (const Volume& volume : volumes) {
    counted += static_cast<double>(volume.survey.counted);
    for (const auto& [label, count] : volume.survey.label_counts) counts[label] += count;
  }
  if (model.config->head() == Head::linear) {
    facts.farthest = farthest_target(volumes);
    return facts;
  }
  for (const auto& [label, count] : counts) {
    if (is_foreground_label(label, model.config)) facts.rarest = std::min(facts.rarest, count / counted);
  }
  facts.object = largest_object(model, on_file_grids, volumes);
  facts.offset = largest_offsets(model.config, volumes);
  return facts;
}

}  // namespace ag
