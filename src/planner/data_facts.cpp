#include "planner/data_facts.h"

#include <complex>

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

// Some of the voxels of each class but the background, equally many for each.
struct ClassPositions {
  const Volume* volume;
  std::map<int64_t, std::vector<Extent>> of_class;
  std::array<double, 3> centre{};  // of them all
};

std::vector<ClassPositions> class_positions(const Config& config, std::span<const Volume> volumes) {
  constexpr size_t kExamined = 64;
  constexpr size_t kSamples = 128;
  std::vector<ClassPositions> found;
  for (const size_t i : spread_over(volumes, kExamined)) {
    ClassPositions positions{&volumes[i]};
    for (const auto& [label, sample] : volumes[i].survey.labelled_voxels) {
      if (label == config.data.background_class()) continue;
      const std::vector<int64_t> voxels = sample.voxels();
      for (size_t k = 0; k < kSamples; ++k) {
        const Extent& at =
            positions.of_class[label].emplace_back(volumes[i].position_of(voxels[k % voxels.size()]));
        for (int axis = 0; axis < 3; ++axis) positions.centre[axis] += at[axis];
      }
    }
    if (positions.of_class.empty()) continue;
    for (double& sum : positions.centre) sum /= static_cast<double>(kSamples * positions.of_class.size());
    found.push_back(std::move(positions));
  }
  return found;
}

std::array<double, 3> largest_offsets(std::span<const ClassPositions> volumes) {
  struct Sums {
    double count = 0;
    double sum = 0;
    double squares = 0;
  };
  // For each class and axis, of its positions from the volume's centre and from the centre of all classes.
  std::map<int64_t, std::array<Sums, 6>> found;
  for (const auto& [volume, of_class, centre] : volumes) {
    for (const auto& [label, positions] : of_class) {
      for (int k = 0; k < 6; ++k) {
        const int axis = k / 2;
        const double from = k % 2 == 0 ? (volume->extent[axis] - 1) / 2.0 : centre[axis];
        Sums& sums = found[label][k];
        for (const Extent& at : positions) {
          const double distance = at[axis] - from;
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

// Within the plane of axes a and b, each class has an arm from the centre of all classes to its own. This is
// the circular standard deviation of those arms' directions, in degrees.
double pose_spread_of(std::span<const ClassPositions> volumes, int a, int b) {
  std::map<int64_t, std::complex<double>> summed_arms;
  double arms = 0;
  double radii = 0;
  for (const auto& [volume, of_class, centre] : volumes) {
    const Spacing spacing = volume->spacing.value_or(kUnitCubes);
    for (const auto& [label, positions] : of_class) {
      const auto count = static_cast<double>(positions.size());
      std::complex<double> arm;
      double squares = 0;
      for (const Extent& at : positions) {
        const std::complex<double> point((at[a] - centre[a]) * spacing[a], (at[b] - centre[b]) * spacing[b]);
        arm += point / count;
        squares += std::norm(point) / count;
      }
      summed_arms[label] += arm;
      arms += std::abs(arm);
      radii += std::sqrt(std::max(squares - std::norm(arm), 0.0));
    }
  }
  // Classes that are nested or scattered have arms too short to tell a direction.
  if (arms <= radii / 2) return 0;
  double agreement = 0;
  for (const auto& [label, arm] : summed_arms) agreement += std::abs(arm) / arms;
  return std::sqrt(-2 * std::log(std::clamp(agreement, 1e-9, 1.0))) * 180 / std::numbers::pi;
}

int signed_inputs_of(std::span<const Volume> volumes) {
  std::vector<Moments> channels;
  for (const Volume& volume : volumes) add_each(channels, volume.survey.input);
  return static_cast<int>(std::ranges::count_if(
      channels, [](const Moments& values) { return values.low < 0 && values.high > 0; }));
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
  if (model.config->head() == Head::linear) {
    facts.farthest = farthest_target(volumes);
    facts.is_positive = std::ranges::all_of(true_values_of(volumes), &Moments::is_positive);
    facts.signed_inputs = signed_inputs_of(volumes);
    return facts;
  }
  for (const auto& [label, share] : label_shares(volumes)) {
    if (label != model.config->data.background_class()) facts.rarest = std::min(facts.rarest, share);
  }
  facts.object = largest_object(model, on_file_grids, volumes);
  const std::vector<ClassPositions> positions = class_positions(model.config, volumes);
  facts.offset = largest_offsets(positions);
  for (int axis = 0; axis < 3; ++axis)
    facts.pose_spread[axis] = pose_spread_of(positions, (axis + 1) % 3, (axis + 2) % 3);
  return facts;
}

}  // namespace ag
