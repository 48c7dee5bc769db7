#include "storage/zarr/ome.h"

#include "base/text.h"
#include "base/units.h"

namespace ag::storage::zarr {
namespace {

constexpr std::string_view kWorldAxes = "xyz";

std::vector<std::string> paths_in(const Json& list) {
  std::vector<std::string> paths;
  for (const Json& entry : list) paths.push_back(as_text(member(entry, "path")));
  return paths;
}

const Node& listed_group(const Store& store, const Node& parent, const std::string& name,
                         std::string_view kind) {
  const Node* group = store.find(below(parent.folder, name));
  if (!group || group->is_array) {
    refuse("{}: it lists the {} \"{}\", which is missing; the store is incomplete", parent.folder.string(),
           kind, name);
  }
  return *group;
}

void add_fields_of_view(const Store& store, const Node& well, std::vector<fs::path>& images) {
  for (const std::string& name : paths_in(member(member(ome_attributes(well), "well"), "images")))
    images.push_back(listed_group(store, well, name, "image").folder);
}

// Without a list, they are numbered from 0. Going by the highest number shows any gap.
std::vector<std::string> series_names(const Store& store, const Node& group) {
  constexpr size_t kMostDigits = 6;
  const Node* list = store.find(group.folder / "OME");
  std::vector<std::string> names =
      list ? as_texts(member(ome_attributes(*list), "series")) : std::vector<std::string>();
  if (!names.empty()) return names;
  int last = 0;
  for (const std::string& name : store.children(group.folder)) {
    if (name.size() <= kMostDigits && name.find_first_not_of("0123456789") == std::string::npos)
      last = std::max(last, std::stoi(name));
  }
  for (int number = 0; number <= last; ++number) names.push_back(std::to_string(number));
  return names;
}

// An axis's type decides, and its name only where that is absent, as before version 0.4.
std::vector<OmeLevel::Axis> axes_of(const Json& listed) {
  std::vector<OmeLevel::Axis> axes;
  std::vector<size_t> spatial;
  bool are_all_named = true;
  for (const Json& axis : listed) {
    const std::string name = as_text(axis.is_object() ? member(axis, "name") : axis);
    const std::string type = as_text(member(axis, "type"));
    const char initial = name.size() == 1 ? lower_case(name).front() : '?';
    const bool is_named_as_space = kWorldAxes.find(initial) != std::string_view::npos;
    char letter = type == "time" || (type.empty() && initial == 't') ? 't' : 'c';
    if (type == "space" || (type.empty() && is_named_as_space)) {
      letter = initial;
      spatial.push_back(axes.size());
      are_all_named &= is_named_as_space;
    }
    axes.push_back({name, as_text(member(axis, "unit")), letter});
  }
  for (size_t i = 0; !are_all_named && i < spatial.size(); ++i)
    axes[spatial[spatial.size() - 1 - i]].letter = i < kWorldAxes.size() ? kWorldAxes[i] : '?';
  return axes;
}

std::vector<OmeLevel::Transform> transforms_of(const Json& owner, size_t rank) {
  std::vector<OmeLevel::Transform> transforms;
  for (const Json& listed : member(owner, "coordinateTransformations")) {
    const std::string type = as_text(member(listed, "type"));
    if (type == "identity") continue;
    if (type != "scale" && type != "translation")
      refuse("it has a transformation of the type \"{}\", and anisogrid knows scale and translation", type);
    OmeLevel::Transform& transform =
        transforms.emplace_back(OmeLevel::Transform{.is_scale = type == "scale"});
    const Json& values = member(listed, type);
    for (const Json& value : values)
      transform.values.push_back(static_cast<double>(as_number(value).value_or(NAN)));
    if (transform.values.size() != rank ||
        !std::ranges::all_of(transform.values, [](double value) { return std::isfinite(value); })) {
      refuse("it has {}, but its {} is {}", count_of(rank, "dimension"), type, excerpt(values));
    }
  }
  return transforms;
}

OmeLevel level_from(const Node& image, const Json& multiscale, const Json& dataset,
                    const ArrayLayout& layout) {
  if (!member(multiscale, "coordinateSystems").is_null()) {
    refuse("its OME-Zarr version is {}, and anisogrid reads those up to 0.5",
           excerpt(member(ome_attributes(image), "version")));
  }
  const size_t rank = layout.shape.size();
  Json listed = member(multiscale, "axes");
  if (listed.is_null()) {
    // Versions 0.1 and 0.2 fix the axes.
    listed = Json::array({"t", "c", "z", "y", "x"});
    while (listed.size() > rank) listed.erase(listed.begin());
  }
  OmeLevel level{.axes = axes_of(listed), .stamps = image.stamps};
  std::vector<std::string> names(level.axes.size());
  std::ranges::transform(level.axes, names.begin(), &OmeLevel::Axis::name);
  if (names.size() != rank)
    refuse("it is {}, but its image has the axes {}", describe(layout.shape), excerpt(Json(names)));
  if (layout.dimensions != names && std::ranges::is_permutation(layout.dimensions, names)) {
    refuse("its dimensions are named {}, but its image has the axes {}", excerpt(Json(layout.dimensions)),
           excerpt(Json(names)));
  }
  level.own = transforms_of(dataset, rank);
  level.shared = transforms_of(multiscale, rank);
  return level;
}

// The step between voxels along a dimension, and the position of the first, in the axis's unit.
std::pair<double, double> step_and_start(const OmeLevel& level, size_t dimension) {
  double step = level.own.empty() && level.shared.empty() ? 0 : 1;
  double start = 0;
  for (const auto* transforms : {&level.own, &level.shared}) {
    for (const auto& [is_scale, values] : *transforms) {
      step *= is_scale ? values[dimension] : 1;
      start = is_scale ? start * values[dimension] : start + values[dimension];
    }
  }
  return {step, start};
}

// The specification requires a scale, and has it be 1 where the size of a voxel is not known.
bool is_uncalibrated(const OmeLevel& level) {
  for (size_t d = 0; d < level.axes.size(); ++d) {
    if (kWorldAxes.find(level.axes[d].letter) == std::string_view::npos) continue;
    if (!level.axes[d].unit.empty() || step_and_start(level, d).first != 1) return false;
  }
  return true;
}

// bioformats2raw gives z a scale of 1 and no unit if the file has only the size of a pixel.
bool lacks_unit_of_others(const OmeLevel& level, size_t dimension) {
  const auto is_spatial = [](const OmeLevel::Axis& axis) {
    return kWorldAxes.find(axis.letter) != std::string_view::npos;
  };
  return level.axes[dimension].unit.empty() &&
         std::ranges::any_of(
             level.axes, [&](const OmeLevel::Axis& axis) { return is_spatial(axis) && !axis.unit.empty(); });
}

}  // namespace

const Json& ome_attributes(const Node& group) {
  const Json& ome = member(group.attributes, "ome");
  return ome.is_object() ? ome : group.attributes;
}

std::vector<std::string> full_resolutions(const Store& store, const Node& group) {
  std::vector<std::string> names;
  for (const Json& multiscale : member(ome_attributes(group), "multiscales")) {
    const std::string name = as_text(member(item(member(multiscale, "datasets"), 0), "path"));
    if (group.is_array || name.empty()) continue;
    // Pyramids of maps have an attribute of the same name, but their levels are groups.
    if (const Node* level = store.find(below(group.folder, name)); !level || level->is_array)
      names.push_back(name);
  }
  return names;
}

std::vector<fs::path> collected_images(const Store& store, const Node& group) {
  std::vector<fs::path> images;
  if (!full_resolutions(store, group).empty()) return images;
  const Json& attributes = ome_attributes(group);
  if (const Json& plate = member(attributes, "plate"); plate.is_object()) {
    for (const std::string& name : paths_in(member(plate, "wells")))
      add_fields_of_view(store, listed_group(store, group, name, "well"), images);
  } else if (!member(attributes, "bioformats2raw.layout").is_null()) {
    for (const std::string& name : series_names(store, group))
      images.push_back(listed_group(store, group, name, "series").folder);
  } else {
    add_fields_of_view(store, group, images);
  }
  return images;
}

AxisTags OmeLevel::axis_tags() const {
  AxisTags tags{.origin = "its OME-Zarr axes"};
  const bool is_in_pixels = is_uncalibrated(*this);
  for (size_t d = 0; d < axes.size(); ++d) {
    const double step = lacks_unit_of_others(*this, d) ? 0 : std::abs(step_and_start(*this, d).first);
    tags.tags.push_back({std::string(1, axes[d].letter), step, is_in_pixels ? "pixel" : axes[d].unit});
  }
  return tags;
}

std::optional<Affine> OmeLevel::affine() const {
  Affine affine{.micrometres = 1, .is_default = true};
  std::string unused(kWorldAxes);
  size_t index = 0;
  for (size_t d = axes.size(); d-- > 0;) {
    const size_t world = kWorldAxes.find(axes[d].letter);
    if (world == std::string_view::npos) continue;
    if (std::erase(unused, axes[d].letter) == 0) return {};
    const double unit = axes[d].unit.empty() ? 1 : micrometres_in(axes[d].unit);
    const auto [step, start] = step_and_start(*this, d);
    affine.steps.at(index) = {};
    affine.steps.at(index++).at(world) = step * unit;
    affine.origin.at(world) = start * unit;
    affine.is_default &= start == 0 && step > 0;
  }
  for (const char letter : unused) {
    affine.steps.at(index) = {};
    affine.steps.at(index++).at(kWorldAxes.find(letter)) = 1;
  }
  if (affine.is_default && is_uncalibrated(*this)) return {};
  return affine.is_sound() ? std::optional(affine) : std::nullopt;
}

std::optional<OmeLevel> ome_level_of(const Store& store, const Node& array, const ArrayLayout& layout) {
  // A level's name may have several parts, as in "scale0/image".
  constexpr int kMostParts = 3;
  fs::path folder = array.folder;
  for (int parts = 0; parts < kMostParts; ++parts) {
    const Node* group = store.find(folder = folder.parent_path());
    if (!group) continue;
    for (const Json& multiscale : member(ome_attributes(*group), "multiscales")) {
      for (const Json& dataset : member(multiscale, "datasets")) {
        if (below(folder, as_text(member(dataset, "path"))) == array.folder)
          return level_from(*group, multiscale, dataset, layout);
      }
    }
  }
  return {};
}

}  // namespace ag::storage::zarr
