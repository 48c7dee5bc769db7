#include "train/object_validation.h"

#include "base/parallel.h"
#include "model/object_rule.h"
#include "train/share_out.h"

namespace ag {
namespace {

ObjectCounts count_objects(const Model& model, const Volume& volume, std::span<const PackedRuns> tiles) {
  ObjectFinder finder(object_rule_for(model, volume, volume.file_extent()),
                      volume.file_grid(model.config->model.periodic()), kMostComponentBytes);
  parallel_for(std::ssize(tiles), [&](int64_t t) {
    std::vector<int16_t> classes(voxel_count(tiles[t].box().extent));
    tiles[t].paint(tiles[t].box(), classes);
    finder.add(finder.parts_of(classes, tiles[t].box()));
  });
  const ObjectMap objects = std::move(finder).finish();
  std::mutex mutex;
  std::vector<ObjectOverlap> overlaps;
  parallel_for(std::ssize(tiles), [&](int64_t t) {
    const Box& box = tiles[t].box();
    const std::vector<ObjectOverlap> own = overlaps_of(volume.true_objects(box), objects.numbers_in(box));
    const std::scoped_lock lock(mutex);
    overlaps.insert(overlaps.end(), own.begin(), own.end());
  });
  return match_objects(std::move(overlaps));
}

}  // namespace

double object_scoring_seconds(const Model& model, std::span<const Volume> volumes) {
  constexpr double kVoxelsPerSecond = 2e7;
  if (!model.config->data.finds_objects()) return 0;
  double voxels = 0;
  for (const Volume& volume : volumes) voxels += static_cast<double>(volume.file_voxels());
  return voxels / kVoxelsPerSecond;
}

void add_object_scores(Scores& scores, const Model& model, std::span<const Volume> volumes,
                       const PredictedLabels& predicted, const Context& context) {
  // The true ids are read from the files again, and one that has gone is no reason to lose the run.
  const auto counted = share_out(context.ranks, volumes.size(), [&](size_t i) {
    std::pair<ObjectCounts, std::string> outcome;
    outcome.second = input_error_of([&] {
      try {
        outcome.first = count_objects(model, volumes[i], predicted[i]);
      } catch (const TooManyComponents&) {
        refuse("{} has too many", volumes[i].name);
      }
    });
    return outcome;
  });
  ObjectCounts all;
  for (const auto& [counts, problem] : counted) {
    if (!problem.empty())
      return context.log.note("warning: the validation objects are not scored: " + problem);
    all = all + counts;
  }
  scores.set_objects(all);
}

}  // namespace ag
