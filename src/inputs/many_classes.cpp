#include "inputs/many_classes.h"

#include <fmt/format.h>

#include "inputs/numbered_objects.h"

namespace ag {
namespace {

// Not all, since a scan may show only a part of the body.
bool most_recur(std::span<const VolumeRegions> volumes) {
  std::map<double, int> occurrences;
  for (const VolumeRegions& volume : volumes) {
    for (const auto& [label, region] : volume.regions) ++occurrences[label];
  }
  const auto recurring =
      std::ranges::count_if(occurrences, [](const auto& entry) { return entry.second > 1; });
  return 2 * recurring > std::ssize(occurrences);
}

}  // namespace

ManyLabels examine_many_labels(std::span<const Volume* const> volumes, const DataConfig& data,
                               std::span<const double> labels, double background, int inputs) {
  if (labels.size() > kMostRecurringClasses) return {fmt::format("that is over {}", kMostRecurringClasses)};
  if (data.target_transform == TargetTransform::one_hot) return {};
  // One volume of each file, since a tracked object keeps its id from one time step to the next.
  std::vector<const Volume*> files;
  std::set<std::filesystem::path> seen;
  for (const Volume* volume : volumes) {
    if (seen.insert(volume->file).second) files.push_back(volume);
  }
  if (files.size() < 2) return {"one file cannot show that they recur"};
  constexpr int64_t kLeastFiles = 6;
  ManyLabels found{.regions = find_regions(files, labels, inputs, kLeastFiles)};
  if (!most_recur(found.regions)) {
    found.doubt = "most do not recur from file to file";
  } else if (look_like_objects(found.regions, background)) {
    found.doubt = "each is one piece, and nothing in the input or their places tells them apart";
  }
  return found;
}

}  // namespace ag
