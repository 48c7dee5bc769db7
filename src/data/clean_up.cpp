#include "data/clean_up.h"

#include <fmt/ranges.h>

#include <mutex>

#include "base/parallel.h"

namespace ag {

bool ComponentRule::drops_any() const {
  return foreground > 0 || std::ranges::any_of(classes, [](double share) { return share > 0; });
}

ComponentRule component_rule_of(const Config& config) {
  if (!config.clean_up) return {};
  const std::vector<int64_t>& classes = config.data.classes;
  ComponentRule rule{config.clean_up->foreground,
                     std::vector(classes.size(), config.clean_up->other_classes)};
  for (const auto& [label, share] : config.clean_up->classes) {
    const auto index = std::ranges::find(classes, label) - classes.begin();
    if (index == std::ssize(classes) || index == config.data.background_index()) {
      refuse("predict.clean_up names {}, but the classes are {}, with {} as the background", label,
             fmt::join(classes, ", "), config.data.background_class().value_or(0));
    }
    rule.classes[index] = share;
  }
  return rule;
}

TooManyComponents::TooManyComponents()
    : InputError("the predicted labels have too many components to clean up") {}

std::vector<int16_t> as_labels(std::span<const float> indices, int16_t unlabelled) {
  std::vector<int16_t> labels(indices.size());
  const float none = unlabelled;
  std::ranges::transform(indices, labels.begin(), [none](float index) {
    return static_cast<int16_t>(std::isnan(index) ? none : index);
  });
  return labels;
}

namespace {

// Voxels outside the mask are never dropped, and a speckled mask would make more components than the classes.
LabelRuns runs_of_classes(LabelRuns runs) {
  std::erase_if(runs, [](const LabelRun& run) { return run.label < 0; });
  return runs;
}

}  // namespace

ClassComponents::ClassComponents(std::span<const PackedRuns> tiles, const Grid& volume, size_t most_bytes) {
  std::mutex mutex;  // over the two joiners
  ComponentJoiner classes(volume.extent, volume.periodic, Connectivity::corners);
  ComponentJoiner foreground = classes;
  std::vector<std::vector<int>> enclosing(tiles.size());  // for each piece of a class, the foreground's piece
  parallel_for(std::ssize(tiles), [&](int64_t t) {
    LabelRuns runs = runs_of_classes(tiles[t].runs());
    const std::vector<int> own = number_pieces(runs, Connectivity::corners);
    TilePieces of_classes = measure_pieces(runs, own, tiles[t].box());
    for (LabelRun& run : runs) run.label = 0;
    const std::vector<int> joint = number_pieces(runs, Connectivity::corners);
    TilePieces of_foreground = measure_pieces(runs, joint, tiles[t].box());
    enclosing[t].resize(of_classes.pieces.size());
    for (size_t i = 0; i < runs.size(); ++i) enclosing[t][own[i]] = joint[i];
    const std::scoped_lock lock(mutex);
    classes.add(std::move(of_classes));
    foreground.add(std::move(of_foreground));
    if (classes.bytes() + foreground.bytes() > most_bytes) throw TooManyComponents();
  });
  of_classes_ = std::move(classes).finish();
  const Components wholes = std::move(foreground).finish();
  enclosing_voxels_.resize(of_classes_.list.size());
  for (size_t t = 0; t < tiles.size(); ++t) {
    const std::span<const int64_t> own = of_classes_.of_pieces(tiles[t].box());
    const std::span<const int64_t> joint = wholes.of_pieces(tiles[t].box());
    for (size_t i = 0; i < own.size(); ++i)
      enclosing_voxels_[own[i]] = wholes.list[joint[enclosing[t][i]]].voxels;
  }
}

std::vector<bool> ClassComponents::dropped_by(const ComponentRule& rule) const {
  const std::span<const Component> all = list();
  const auto is_under = [](int64_t voxels, double share, int64_t largest) {
    return static_cast<double>(voxels) < share * static_cast<double>(largest);
  };
  int64_t largest_foreground = 0;
  for (const int64_t voxels : enclosing_voxels_) largest_foreground = std::max(largest_foreground, voxels);
  std::vector<bool> dropped(all.size());
  std::vector<int64_t> largest(rule.classes.size());  // of those that the foreground's rule leaves
  for (size_t i = 0; i < all.size(); ++i) {
    dropped[i] = is_under(enclosing_voxels_[i], rule.foreground, largest_foreground);
    if (!dropped[i]) largest[all[i].label] = std::max(largest[all[i].label], all[i].voxels);
  }
  for (size_t i = 0; i < all.size(); ++i) {
    const int64_t c = all[i].label;
    if (is_under(all[i].voxels, rule.classes[c], largest[c])) dropped[i] = true;
  }
  return dropped;
}

std::vector<int64_t> ClassComponents::indices_of(const LabelRuns& runs, const Box& tile) const {
  const std::span<const int64_t> of_pieces = of_classes_.of_pieces(tile);
  std::vector<int64_t> indices;
  indices.reserve(runs.size());
  const std::vector<int> pieces = number_pieces(runs_of_classes(runs), Connectivity::corners);
  auto piece = pieces.begin();
  for (const LabelRun& run : runs) indices.push_back(run.label < 0 ? -1 : of_pieces[*piece++]);
  return indices;
}

void apply_clean_up(const ComponentRule& rule, std::span<PackedRuns> tiles, const Grid& volume,
                    size_t most_bytes) {
  const ClassComponents components(tiles, volume, most_bytes);
  const std::vector<bool> dropped = components.dropped_by(rule);
  if (std::find(dropped.begin(), dropped.end(), true) == dropped.end()) return;
  parallel_for(std::ssize(tiles), [&](int64_t t) {
    const LabelRuns runs = tiles[t].runs();
    const std::vector<int64_t> indices = components.indices_of(runs, tiles[t].box());
    LabelRuns kept;
    for (size_t i = 0; i < runs.size(); ++i) {
      if (indices[i] < 0 || !dropped[indices[i]]) kept.push_back(runs[i]);
    }
    if (kept.size() < runs.size()) tiles[t] = PackedRuns(kept, tiles[t].box());
  });
}

}  // namespace ag
