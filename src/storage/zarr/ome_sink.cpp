#include "storage/zarr/store_sink.h"

namespace ag::storage::zarr {
namespace {

constexpr const char* kOnlyLevel = "0";

using Transforms = std::vector<OmeLevel::Transform>;

bool is_spatial(char letter) { return letter >= 'x'; }

// The input's axes and transforms, for the axes that the output has. They are copied and not composed, since
// some viewers apply only a part of them, and must apply the same part to both.
OmeLevel copied_level(const OmeLevel& input, const std::string& input_axes, const std::string& letters) {
  OmeLevel level{.own = input.own, .shared = input.shared};
  std::vector<size_t> sources;
  bool are_renamed = false;
  for (const char letter : letters) {
    const size_t d = sources.emplace_back(letter == 'c' ? std::string::npos : input_axes.find(letter));
    // data.axes may have made a depth of what the file calls time or channels.
    const bool is_alike = d != std::string::npos && (is_spatial(letter) ? is_spatial(input.axes[d].letter)
                                                                        : input.axes[d].letter == letter);
    level.axes.push_back(is_alike ? OmeLevel::Axis{input.axes[d].name, input.axes[d].unit, letter}
                                  : OmeLevel::Axis{{letter}, "", letter});
  }
  for (const OmeLevel::Axis& axis : level.axes)
    are_renamed |= std::ranges::count(level.axes, axis.name, &OmeLevel::Axis::name) > 1;
  for (OmeLevel::Axis& axis : level.axes) {
    if (are_renamed) axis.name = {axis.letter};
  }
  for (Transforms* transforms : {&level.own, &level.shared}) {
    for (OmeLevel::Transform& transform : *transforms) {
      std::vector<double> values(sources.size(), transform.is_scale ? 1 : 0);
      for (size_t d = 0; d < sources.size(); ++d) {
        if (sources[d] != std::string::npos) values[d] = transform.values[sources[d]];
      }
      transform.values = std::move(values);
    }
  }
  return level;
}

// OME-Zarr has no rotation, so an origin means something only where the axes are those of the world.
OmeLevel level_for(const Geometry& geometry, const std::string& letters) {
  const std::optional<Affine> affine =
      geometry.affine ? std::optional(geometry.affine->in_unit(1)) : std::nullopt;
  bool has_origin = affine && !affine->is_anatomical && affine->origin != Point{};
  OmeLevel level{.own = {{.is_scale = true}, {.is_scale = false}}};
  for (const char letter : letters) {
    const int index = letter - 'x';
    const bool has_size = is_spatial(letter) && geometry.spacing;
    level.axes.push_back({{letter}, has_size ? "micrometer" : "", letter});
    level.own[0].values.push_back(has_size ? geometry.spacing->at(2 - index) : 1);
    level.own[1].values.push_back(has_size && affine ? affine->origin.at(index) : 0);
    if (has_size && affine)
      has_origin &= affine->steps.at(index).at(index) >= 0.999999 * affine->step_length(index);
  }
  if (!has_origin || !geometry.spacing) level.own.pop_back();
  return level;
}

// Entry t of a forecast is for that many steps later.
void delay(Transforms& own, double steps) {
  if (own.back().is_scale) own.push_back({false, std::vector<double>(own.back().values.size())});
  own.back().values.front() += steps * own.front().values.front();
}

Json transforms_as_json(const Transforms& transforms) {
  Json list = Json::array();
  for (const auto& [is_scale, values] : transforms) {
    const char* type = is_scale ? "scale" : "translation";
    list.push_back(Json{{"type", type}, {type, values}});
  }
  return list;
}

class OmeSink final : public StoreSink {
 public:
  OmeSink(const fs::path& path, const Geometry& geometry, Role role) : StoreSink(path, geometry, role) {}

  void add_chunked(const std::string& name, const ChunkedLayout& layout,
                   const ArrayMeaning& meaning) override {
    const std::string letters = kept_axes(meaning.axes);
    level_ = input() && input()->ome() ? copied_level(*input()->ome(), geometry().input_axes, letters)
                                       : level_for(geometry(), letters);
    // A list of transforms has to start with a scale.
    const OmeLevel::Transform ones{true, std::vector<double>(letters.size(), 1)};
    if (level_.own.empty()) level_.own = {ones};
    for (Transforms* transforms : {&level_.own, &level_.shared}) {
      if (!transforms->empty() && !transforms->front().is_scale)
        transforms->insert(transforms->begin(), ones);
    }
    name_ = name;
    is_labels_ = meaning.is_labels;
    NewArray array = array_for(kOnlyLevel, layout, meaning);
    array.fill = 0;
    for (const OmeLevel::Axis& axis : level_.axes) array.dimensions.push_back(axis.name);
    add(std::move(array));
  }

 private:
  void describe_group(Json& attributes) const override {
    Json multiscale = Json::object();
    multiscale["name"] = name_;
    for (const auto& [name, unit, letter] : level_.axes) {
      Json axis{{"name", name}, {"type", letter == 't' ? "time" : letter == 'c' ? "channel" : "space"}};
      if (!unit.empty()) axis["unit"] = unit;
      multiscale["axes"].push_back(axis);
    }
    Transforms own = level_.own;
    if (const auto lead = as_number(member(attributes, "lead")); lead && level_.axes.front().letter == 't')
      delay(own, static_cast<double>(*lead));
    multiscale["datasets"].push_back(
        Json{{"path", kOnlyLevel}, {"coordinateTransformations", transforms_as_json(own)}});
    if (!level_.shared.empty()) multiscale["coordinateTransformations"] = transforms_as_json(level_.shared);

    // Version 0.4 states its version in each part, and 0.5 once for all.
    Json& ome = version() == 2 ? attributes : attributes["ome"];
    (version() == 2 ? multiscale : ome)["version"] = version() == 2 ? "0.4" : "0.5";
    ome["multiscales"].push_back(multiscale);
    if (is_labels_) ome["image-label"]["version"] = version() == 2 ? "0.4" : "0.5";
  }

  OmeLevel level_;
  std::string name_;
  bool is_labels_ = false;
};

}  // namespace

std::unique_ptr<ArraySink> ome_sink(const fs::path& path, const Geometry& geometry, Role role) {
  return std::make_unique<OmeSink>(path, geometry, role);
}

}  // namespace ag::storage::zarr
