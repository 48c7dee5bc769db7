#include "experiment/init_markers.h"

#include <fmt/format.h>

namespace ag {
namespace {

// Where only some slices were annotated, the marker fills the others and is absent from those.
bool fills_other_slices(double label, int axis, std::span<const VolumeRegions> volumes) {
  bool alternates = false;
  for (const VolumeRegions& volume : volumes) {
    const auto region = volume.regions.find(label);
    if (region == volume.regions.end()) continue;
    if (region->second.shared_slices.at(axis) > 0) return false;
    alternates = alternates || volume.mixed_slices.at(axis) > 0;
  }
  return alternates;
}

// Scribbles are thin, and those on the background look like most of the rest: very much so, or far more than
// those of another label do.
bool has_scribbled_background(const VolumeRegions& volume, double marker) {
  auto strokes = volume.regions;
  const auto rest = strokes.extract(marker);
  const auto is_thin = [](const auto& entry) { return entry.second.interior < 0.05 * entry.second.voxels; };
  if (!rest || strokes.size() < 2 || !std::ranges::all_of(strokes, is_thin)) return false;
  std::vector<double> contrasts;  // in deviations of the rest
  for (const auto& [label, stroke] : strokes) {
    double& contrast = contrasts.emplace_back();
    for (size_t c = 0; c < stroke.input.size(); ++c) {
      const Moments& usual = rest.mapped().input[c];
      contrast = std::fmax(contrast, std::abs(stroke.input[c].mean - usual.mean) / usual.deviation());
    }
  }
  return std::ranges::min(contrasts) < (std::ranges::max(contrasts) > 1.5 ? 0.5 : 0.2);
}

// Unlabelled voxels are a mixture of the classes, so their input varies as much as all the others' together,
// around the same mean. A class is narrower, provided that the input tells the other classes apart.
bool is_mixture(const VolumeRegions& volume, double marker) {
  VolumeRegions others = volume;
  const auto own = others.regions.extract(marker);
  if (!own || others.regions.size() < 2) return false;
  bool separates = false;
  for (size_t c = 0; c < own.mapped().input.size(); ++c) {
    const Moments& input = own.mapped().input[c];
    const Moments pooled = others.input(c);
    double within = 0;
    for (const auto& [label, region] : others.regions) within += region.input[c].squares;
    separates = separates || within < 0.7 * pooled.squares;
    if (input.deviation() < 0.85 * pooled.deviation() ||
        std::abs(input.mean - pooled.mean) > 0.3 * pooled.deviation())
      return false;
  }
  return separates;
}

}  // namespace

std::optional<Marker> marker_by_value(const Census& census) {
  if (census.wholes.size() < 3) return {};
  const double lowest = census.wholes.begin()->first;
  if (lowest < 0) return Marker{lowest, "is negative"};
  // Such as 9, 255 or 65535. Grey levels such as 0, 128 and 255 are spread out, and are classes.
  const double highest = census.wholes.rbegin()->first;
  const double next = std::next(census.wholes.rbegin())->first;
  if (highest >= 9 && highest >= 4 * next)
    return Marker{highest, fmt::format("is far above the next, {}", next)};
  return {};
}

std::optional<Marker> marker_by_share(const Census& census) {
  // Beside a single other label, 0 is the background however little of it there is.
  if (census.wholes.size() < (census.wholes.contains(0) ? 3U : 2U)) return {};
  const double label = census.commonest();
  const double share = census.wholes.at(label).near / census.count();
  if (label == census.wholes.begin()->first || share < 2.0 / 3) return {};
  return Marker{label, fmt::format("covers {:.0f}% of the voxels, but is not the lowest", 100 * share)};
}

std::optional<Marker> marker_by_shape(const Census& census, std::span<const VolumeRegions> volumes) {
  if (census.wholes.size() < 3) return {};
  for (const auto& [label, tally] : census.wholes) {
    for (int axis = 0; axis < 3; ++axis) {
      if (fills_other_slices(label, axis, volumes))
        return Marker{label,
                      fmt::format("fills some slices along {}, and is absent from the others", "zyx"[axis])};
    }
  }
  const double highest = census.wholes.rbegin()->first;
  const auto mixtures = std::ranges::count_if(
      volumes, [&](const VolumeRegions& volume) { return is_mixture(volume, highest); });
  if (2 * mixtures > std::ssize(volumes))
    return Marker{highest, "has an input like a mixture of all the others'"};
  const double label = census.commonest();
  const auto scribbled = std::ranges::count_if(
      volumes, [&](const VolumeRegions& volume) { return has_scribbled_background(volume, label); });
  if (census.wholes.at(label).near < 0.8 * census.count() || 2 * scribbled <= std::ssize(volumes)) return {};
  return Marker{label, "surrounds thin strokes of the others, one of which has an input like its own"};
}

}  // namespace ag
