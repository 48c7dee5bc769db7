#include "data/objects.h"

#include "base/parallel.h"
#include "data/object_labels.h"
#include "data/seed_growth.h"
#include "data/tiles.h"

namespace ag {
namespace {

// Larger parts would spend less on their margins, but more on missing the cache.
Partition parts_for(const Extent& extent) {
  constexpr int kLongestSide = 128;
  Partition parts{extent, {}};
  for (int axis = 0; axis < 3; ++axis)
    parts.size[axis] = ceil_div(extent[axis], ceil_div(extent[axis], kLongestSide));
  return parts;
}

// Cuts the box `margin` voxels from each of its sides, and packs the runs of each piece that has any.
std::vector<PackedRuns> pack_by_side(const LabelRuns& runs, const Box& box, const Extent& margin) {
  std::array<std::array<int, 4>, 3> cuts{};
  for (int axis = 0; axis < 3; ++axis) {
    const int begin = box.origin[axis];
    const int end = begin + box.extent[axis];
    const int depth = box.extent[axis] > 2 * margin[axis] ? margin[axis] : 0;
    cuts[axis] = {begin, begin + depth, end - depth, end};
  }
  const auto zone = [&](int axis, int at) {
    return (at >= cuts[axis][1] ? 1 : 0) + (at >= cuts[axis][2] ? 1 : 0);
  };
  const Partition zones{{3, 3, 3}, {1, 1, 1}};
  std::array<LabelRuns, 27> sorted;
  for (const LabelRun& run : runs) {
    const int row = 9 * zone(0, run.z) + 3 * zone(1, run.y);
    for (int x = zone(2, run.begin); x <= zone(2, run.end - 1); ++x) sorted[row + x].push_back(run);
  }
  std::vector<PackedRuns> packed;
  for (int i = 0; i < zones.count(); ++i) {
    if (sorted[i].empty()) continue;
    const Extent place = zones.at(i).origin;
    Box piece;
    for (int axis = 0; axis < 3; ++axis) {
      piece.origin[axis] = cuts[axis][place[axis]];
      piece.extent[axis] = cuts[axis][place[axis] + 1] - piece.origin[axis];
    }
    packed.emplace_back(sorted[i], piece);
  }
  return packed;
}

// Interiors and rims together make far fewer runs than they do apart.
LabelRuns cover_of(const LabelRuns& classes) {
  LabelRuns cover;
  for (LabelRun run : classes) {
    run.label = run.label == kUnknown ? SeedGrowth::kMasked : SeedGrowth::kUnreached;
    const bool continues = !cover.empty() && cover.back().end == run.begin && cover.back().y == run.y &&
                           cover.back().z == run.z && cover.back().label == run.label;
    if (continues) {
      cover.back().end = run.end;
    } else {
      cover.push_back(run);
    }
  }
  return cover;
}

LabelRuns runs_with(const LabelRuns& runs, int label) {
  LabelRuns chosen;
  std::ranges::copy_if(runs, std::back_inserter(chosen),
                       [&](const LabelRun& run) { return run.label == label; });
  return chosen;
}

// Calls body(run) for as much of each run as lies in the box.
template <class Body>
void for_each_run_in(const PackedRuns& packed, const Box& box, const Body& body) {
  if (voxel_count(intersection(packed.box(), box).extent) == 0) return;
  for (const LabelRun& whole : packed.runs()) {
    if (const LabelRun run = part_in(whole, box); run.length() > 0) body(run);
  }
}

}  // namespace

// Of a seed's object, or of a component of the rim that no seed has reached.
struct ObjectFinder::Tally {
  int64_t voxels = 0;
  Extent first{INT32_MAX, INT32_MAX, INT32_MAX};
  bool is_cut = false;  // by a side of the volume
};

struct ObjectFinder::Grown {
  LabelRuns runs;  // labelled as in an ObjectMap::Part
  TilePieces unreached;
  std::vector<int32_t> neighbours;  // for each of those pieces, as SeedGrowth::seed_beside() gives them
};

std::vector<int32_t> ObjectMap::numbers_in(const Box& box) const {
  std::vector<int32_t> numbers(voxel_count(box.extent));
  for (const size_t index : index_.meeting(box)) {
    const Part& part = parts_[index];
    for_each_run_in(part.runs, box, [&](const LabelRun& run) {
      const int32_t number = run.label == SeedGrowth::kMasked ? kUnknown
                             : run.label < 0                  ? part.piece_numbers[-1 - run.label]
                                                              : seed_numbers_[run.label];
      std::fill_n(numbers.begin() + offset_in(box, run), run.length(), number);
    });
  }
  return numbers;
}

ObjectFinder::ObjectFinder(const ObjectRule& rule, const Grid& volume, size_t most_bytes)
    : rule_(rule),
      volume_(volume),
      // No piece takes fewer bytes than a Component, so their numbers then fit 32 bits.
      most_bytes_(std::min(most_bytes, sizeof(Component) << 30U)),
      interiors_(volume.extent, volume.periodic, Connectivity::faces) {}

std::vector<ObjectFinder::Part> ObjectFinder::parts_of(std::span<const int16_t> classes,
                                                       const Box& box) const {
  const Partition boxes = parts_for(box.extent);
  const Extent margin = SeedGrowth::margin_for(rule_.steps);
  std::vector<Part> parts(boxes.count());
  parallel_for(boxes.count(), [&](int64_t i) {
    const Box own = moved(boxes.at(i), box.origin);
    std::vector<int16_t> labels(voxel_count(own.extent));
    copy_box(classes.data(), box.extent, boxes.at(i), labels.data(), own.extent, {}, 1);
    const LabelRuns runs = find_runs(labels, own, 0);
    LabelRuns interiors = runs_with(runs, kInterior);
    const std::vector<int> pieces = number_pieces(interiors, Connectivity::faces);
    parts[i].interiors = measure_pieces(interiors, pieces, own);
    for (size_t k = 0; k < pieces.size(); ++k) interiors[k].label = pieces[k];
    parts[i].covers = pack_by_side(cover_of(runs), own, margin);
    parts[i].seeds = pack_by_side(interiors, own, margin);
  });
  return parts;
}

// A list that grows holds its old memory and its new at once.
void ObjectFinder::require_room(const ComponentJoiner& joiner) const {
  if (kept_bytes_ + joiner.bytes() * 3 / 2 > most_bytes_) throw TooManyComponents();
}

void ObjectFinder::add(std::vector<Part> parts) {
  const std::scoped_lock lock(mutex_);
  for (Part& part : parts) {
    for (const std::vector<PackedRuns>* list : {&part.covers, &part.seeds}) {
      for (const PackedRuns& packed : *list) kept_bytes_ += packed.bytes();
    }
    const Box box = part.interiors.box;
    interiors_.add(std::exchange(part.interiors, {.box = box}));
    parts_.push_back(std::move(part));
  }
  require_room(interiors_);
}

// Returns how many numbers there are, with those of the interiors that are too small.
size_t ObjectFinder::number_seeds() {
  const Components found = std::move(interiors_).finish();
  for (const Part& part : parts_) {
    std::vector<int32_t>& seeds = seeds_.emplace_back();
    for (const int64_t index : found.of_pieces(part.interiors.box)) {
      const bool is_seed = found.list[index].voxels >= rule_.least_seed;
      seeds.push_back(is_seed ? static_cast<int32_t>(index) : SeedGrowth::kUnreached);
    }
  }
  return found.list.size();
}

ObjectFinder::Grown ObjectFinder::grow(const Box& box, const BoxIndex& index) const {
  SeedGrowth growth(box, rule_.steps, volume_);
  for_each_wrapped_part(growth.window(), volume_, [&](const Box& source, const Extent& shift) {
    for (const size_t i : index.meeting(source)) {
      for (const PackedRuns& cover : parts_[i].covers)
        for_each_run_in(cover, source,
                        [&](const LabelRun& run) { growth.paint(run.moved(shift), run.label); });
      for (const PackedRuns& seeds : parts_[i].seeds) {
        for_each_run_in(seeds, source,
                        [&](const LabelRun& run) { growth.paint(run.moved(shift), seeds_[i][run.label]); });
      }
    }
  });
  growth.grow();

  Grown grown{growth.runs()};
  const LabelRuns unreached = runs_with(grown.runs, SeedGrowth::kUnreached);
  const std::vector<int> pieces = number_pieces(unreached, Connectivity::faces);
  grown.unreached = measure_pieces(unreached, pieces, box);
  grown.neighbours.assign(grown.unreached.pieces.size(), SeedGrowth::kUnreached);
  auto piece = pieces.begin();
  for (LabelRun& run : grown.runs) {
    if (run.label != SeedGrowth::kUnreached) continue;
    grown.neighbours[*piece] = std::min(grown.neighbours[*piece], growth.seed_beside(run));
    run.label = -1 - *piece++;
  }
  return grown;
}

void ObjectFinder::include(Tally& tally, const Component& piece) const {
  tally.voxels += piece.voxels;
  tally.first = std::min(tally.first, piece.first);
  tally.is_cut = tally.is_cut || touches_side(piece.box, volume_);
}

// 0 for those that are dropped.
std::vector<int32_t> ObjectFinder::number_objects(std::span<const Tally> tallies) const {
  // What is left of an object in an edge of the volume, if its centre lies within that.
  constexpr int kCutShare = 4;
  std::vector<int32_t> kept;
  for (int32_t i = 0; i < std::ssize(tallies); ++i) {
    const int64_t voxels = tallies[i].voxels * (tallies[i].is_cut ? kCutShare : 1);
    if (voxels > 0 && voxels >= rule_.least_object) kept.push_back(i);
  }
  std::ranges::sort(kept, {}, [&](int32_t i) { return tallies[i].first; });
  std::vector<int32_t> numbers(tallies.size());
  for (int32_t k = 0; k < std::ssize(kept); ++k) numbers[kept[k]] = k + 1;
  return numbers;
}

ObjectMap ObjectFinder::finish() && {
  std::vector<Tally> tallies(number_seeds());
  kept_bytes_ += tallies.size() * 2 * sizeof(Tally);
  std::vector<Box> boxes;
  boxes.reserve(parts_.size());
  for (const Part& part : parts_) boxes.push_back(part.interiors.box);
  ObjectMap map;
  map.index_ = BoxIndex(boxes);
  map.parts_.resize(boxes.size());

  ComponentJoiner joiner(volume_.extent, volume_.periodic, Connectivity::faces);
  std::vector<std::vector<int32_t>> neighbours(boxes.size());
  parallel_for(std::ssize(boxes), [&](int64_t i) {
    // Most of a sparse volume is such.
    Grown grown =
        parts_[i].covers.empty() ? Grown{.unreached = {.box = boxes[i]}} : grow(boxes[i], map.index_);
    map.parts_[i].runs = PackedRuns(grown.runs, boxes[i]);
    neighbours[i] = std::move(grown.neighbours);
    const std::scoped_lock lock(mutex_);
    for (const LabelRun& run : grown.runs) {
      if (run.label >= 0 && run.label != SeedGrowth::kMasked) include(tallies[run.label], component_of(run));
    }
    joiner.add(std::move(grown.unreached));
    kept_bytes_ += map.parts_[i].runs.bytes();
    require_room(joiner);
  });
  parts_ = std::vector<Part>();

  // Each component of unreached rim goes to the tally of a seed beside it, or gets one of its own.
  const Components unreached = std::move(joiner).finish();
  std::vector<int32_t> owners(unreached.list.size(), SeedGrowth::kUnreached);
  for (size_t i = 0; i < boxes.size(); ++i) {
    const std::span<const int64_t> components = unreached.of_pieces(boxes[i]);
    for (size_t k = 0; k < components.size(); ++k)
      owners[components[k]] = std::min(owners[components[k]], neighbours[i][k]);
  }
  for (size_t k = 0; k < owners.size(); ++k) {
    if (owners[k] == SeedGrowth::kUnreached || unreached.list[k].voxels >= rule_.least_apart) {
      owners[k] = static_cast<int32_t>(tallies.size());
      tallies.emplace_back();
    }
    include(tallies[owners[k]], unreached.list[k]);
  }

  map.seed_numbers_ = number_objects(tallies);
  for (size_t i = 0; i < boxes.size(); ++i) {
    for (const int64_t component : unreached.of_pieces(boxes[i]))
      map.parts_[i].piece_numbers.push_back(map.seed_numbers_[owners[component]]);
  }
  return map;
}

std::vector<int32_t> objects_in(std::span<const int16_t> classes, const Extent& extent,
                                const ObjectRule& rule) {
  const Box box{.extent = extent};
  ObjectFinder finder(rule, {.extent = extent}, SIZE_MAX);
  finder.add(finder.parts_of(classes, box));
  return std::move(finder).finish().numbers_in(box);
}

}  // namespace ag
