#include "train/object_defaults.h"

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "data/components.h"
#include "data/spacing.h"
#include "data/tiles.h"

namespace ag {
namespace {

// A connected piece of one id, within a box of a volume.
struct SampledObject {
  double voxels;  // of the median spacing
  double radius;  // of a ball with its ratio of volume to surface, in voxels of the finest axis
  double share;   // of the box
  bool is_cut;    // by a side of the box
};

struct ObjectSample {
  std::vector<SampledObject> objects;
  size_t ids = 0;  // counted again in each box
  bool has_background = false;
};

// For each piece, the area of its faces towards other objects and the background, over a voxel's volume.
std::vector<double> surfaces_of_pieces(const TrueObjects& truth, const LabelRuns& runs,
                                       std::span<const int> pieces, const Box& box, const Spacing& sides) {
  std::vector<double> surfaces(pieces.empty() ? 0 : std::ranges::max(pieces) + 1);
  const std::array<int64_t, 3> strides{int64_t{box.extent[1]} * box.extent[2], box.extent[2], 1};
  for (size_t i = 0; i < runs.size(); ++i) {
    const LabelRun& run = runs[i];
    const int32_t* first = truth.numbers.data() + offset_in(box, run);
    const auto add_faces = [&](int axis, int position, const int32_t* own, int count, int way) {
      if (position + way < 0 || position + way >= box.extent[axis]) return;
      const int32_t* others = own + way * strides[axis];
      const auto faces = std::count_if(
          others, others + count, [&](int32_t other) { return other != run.label && other != kUnknown; });
      surfaces[pieces[i]] += static_cast<double>(faces) / sides[axis];
    };
    for (const int way : {-1, 1}) {
      add_faces(0, run.z, first, run.length(), way);
      add_faces(1, run.y, first, run.length(), way);
    }
    add_faces(2, run.begin, first, 1, -1);
    add_faces(2, run.end - 1, first + run.length() - 1, 1, 1);
  }
  return surfaces;
}

void add_objects(ObjectSample& sample, const Volume& volume, const Box& part, double voxel_size) {
  const TrueObjects truth = volume.true_objects(part);
  const Box box{.extent = part.extent};
  LabelRuns runs = find_runs(truth.numbers, box, 0);
  std::erase_if(runs, [](const LabelRun& run) { return run.label == kUnknown; });
  const std::vector<int> pieces = number_pieces(runs, Connectivity::corners);
  const std::vector<double> surfaces =
      surfaces_of_pieces(truth, runs, pieces, box, voxel_proportions(volume.spacing, volume.extent));
  // Counted by voxels' faces, a ball has 4.5 / r of surface for its volume, and a disc 8 / (pi r).
  const double roundness = std::ranges::count(volume.extent, 1) == 0 ? 4.5 : 8 / std::numbers::pi;
  auto surface = surfaces.begin();
  for (const Component& piece : measure_pieces(runs, pieces, box).pieces) {
    const auto voxels = static_cast<double>(piece.voxels);
    sample.objects.push_back({voxels * voxel_size, roundness * voxels / std::max(*surface++, 1.0),
                              voxels / static_cast<double>(voxel_count(box.extent)),
                              touches_side(piece.box, {.extent = box.extent})});
  }
  sample.ids += truth.ids.size();
  sample.has_background |= std::ranges::count(truth.numbers, 0) > 0;
}

// Reads boxes in a fixed, scattered order, until it has many objects, or has some and has read a lot.
ObjectSample sample_objects(std::span<const Volume> volumes) {
  constexpr int64_t kBoxVoxels = 1 << 20;
  constexpr int64_t kEnoughVoxels = 1 << 23;
  constexpr size_t kEnoughObjects = 4000;
  constexpr size_t kLeastObjects = 10;
  std::vector<std::pair<const Volume*, Box>> boxes;
  for (const Volume& volume : volumes) {
    const Partition parts{volume.extent, patch_within({&volume.extent, 1}, kBoxVoxels)};
    for (int64_t i = 0; i < parts.count(); ++i) boxes.emplace_back(&volume, parts.at(i));
  }
  const std::optional<Spacing> median = median_spacing(volumes, &Volume::spacing);
  ObjectSample sample;
  int64_t voxels = 0;
  for (const size_t i : Random{0}.permutation(boxes.size())) {
    if (sample.objects.size() >= (voxels < kEnoughVoxels ? kEnoughObjects : kLeastObjects)) break;
    const auto& [volume, box] = boxes[i];
    double voxel_size = 1;
    for (int axis = 0; axis < 3 && volume->spacing; ++axis)
      voxel_size *= volume->extent[axis] > 1 ? (*volume->spacing)[axis] / (*median)[axis] : 1;
    add_objects(sample, *volume, box, voxel_size);
    voxels += voxel_count(box.extent);
  }
  return sample;
}

double quantile_of(std::vector<SampledObject>& objects, double SampledObject::*measure, double share) {
  const auto chosen = objects.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(objects.size()));
  std::ranges::nth_element(objects, chosen, {}, measure);
  return *chosen.*measure;
}

}  // namespace

void resolve_object_keys(Config& config, std::span<const Volume> train, std::vector<std::string>& remarks) {
  // A deeper rim is easier to learn and parts objects more surely, but it must leave the small ones an
  // interior.
  constexpr double kRadiiToRim = 3;
  constexpr double kDeepestRim = 4;
  // A true object in a new volume may be this much smaller than the small ones here.
  constexpr double kMargin = 4;
  constexpr int kLeastWhole = 10;
  auto [objects, ids, has_background] = sample_objects(train);
  if (objects.empty()) {
    refuse("{}: the training labels have no object, only the id {}; data.background names the background's",
           train.front().target_place, config.data.background.value_or(0));
  }
  if (objects.size() > 2 * ids) {
    remarks.push_back(
        fmt::format("warning: a sample of the labels has {} but only {}. Each object needs an id of its own, "
                    "or those that "
                    "touch are learnt as one, and all with one id are scored as one",
                    count_of(objects.size(), "separate piece"), count_of(ids, "id")));
  }
  if (!has_background && 2 * std::ranges::max(objects, {}, &SampledObject::share).share > 1) {
    remarks.push_back(
        fmt::format("warning: a sample of the labels has no id {}, and one object covers most of it; if that "
                    "is the background, "
                    "give its id as data.background",
                    config.data.background.value_or(0)));
  }
  if (std::ranges::count(objects, false, &SampledObject::is_cut) >= kLeastWhole)
    std::erase_if(objects, [](const SampledObject& object) { return object.is_cut; });
  // Among objects that are cut, the very smallest are slivers, which say nothing of whole ones.
  const double smallest_share = std::ranges::any_of(objects, &SampledObject::is_cut) ? 0.25 : 0.01;
  if (!config.data.rim) {
    const double radius = quantile_of(objects, &SampledObject::radius, 0.25);
    config.data.rim = static_cast<int>(std::clamp(std::round(radius / kRadiiToRim), 1.0, kDeepestRim));
    remarks.push_back(
        fmt::format("objects: data.rim = {}, since the smaller ones have a radius of {:.1f} voxels",
                    *config.data.rim, radius));
  }
  if (!config.smallest_object) {
    const double voxels = quantile_of(objects, &SampledObject::voxels, smallest_share);
    config.smallest_object = std::max<int64_t>(static_cast<int64_t>(voxels / kMargin), 1);
    remarks.push_back(
        fmt::format("objects: predict.smallest_object = {}, since the smallest ones have about {:.0f} voxels",
                    *config.smallest_object, voxels));
  }
}

}  // namespace ag
