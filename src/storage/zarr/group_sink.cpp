#include <fmt/ranges.h>

#include <sstream>

#include "storage/cf_coordinates.h"
#include "storage/zarr/store_sink.h"

namespace ag::storage::zarr {
namespace {

// The names in an attribute such as "lat lon", or "crs: x y".
std::vector<std::string> names_in(std::string attribute) {
  std::erase(attribute, ':');
  std::istringstream words(attribute);
  return {std::istream_iterator<std::string>(words), std::istream_iterator<std::string>()};
}

class GroupSink final : public StoreSink {
 public:
  GroupSink(const fs::path& path, const Geometry& geometry, Role role)
      : StoreSink(path, geometry, role), coordinates_(geometry) {
    if (!geometry.classes.empty()) coordinates_.add_integers('c', geometry.classes);
    dimensions_ = coordinates_.dimensions();
    auxiliary_ = coordinates_.auxiliary();
    for (const CfCoordinate& coordinate : coordinates_.list()) add_coordinate(coordinate);
    for (const char letter : kept_axes(std::string(kOutputAxes))) {
      if (geometry.lengths.contains(letter) && !dimensions_.contains(letter)) name_dimension(letter);
    }
    if (input()) take_over_auxiliary(*input());
  }

  void add_chunked(const std::string& name, const ChunkedLayout& layout,
                   const ArrayMeaning& meaning) override {
    NewArray array = array_for(name, layout, meaning);
    for (const char letter : kept_axes(meaning.axes)) array.dimensions.push_back(dimensions_.at(letter));
    if (layout.number >= Number::float16) array.fill = "NaN";
    if (layout.fill) array.fill = *layout.fill;
    if (layout.fill && version() == 3) array.attributes["_FillValue"] = *layout.fill;
    if (!auxiliary_.empty()) array.attributes["coordinates"] = fmt::format("{}", fmt::join(auxiliary_, " "));
    if (!grid_mapping_.empty()) array.attributes["grid_mapping"] = grid_mapping_;
    if (const std::vector<double> sizes = voxel_size(); !sizes.empty())
      array.attributes[kSpacingAttribute] = sizes;
    add(std::move(array));
  }

 private:
  void add_coordinate(const CfCoordinate& coordinate) {
    NewArray array =
        whole_array(coordinate.name, coordinate.shape, coordinate.number, coordinate.values.data());
    for (const char letter : coordinate.axes) array.dimensions.push_back(dimensions_.at(letter));
    for (const auto& [key, text] : coordinate.texts) array.attributes[key] = text;
    for (const auto& [key, values] : coordinate.numbers) array.attributes[key] = values.front();
    add(std::move(array));
  }

  // xarray lines arrays up by the names of their dimensions, so one without positions keeps the input's too.
  void name_dimension(char letter) {
    const size_t index = letter == 'c' && !geometry().names.contains('c')
                             ? std::string::npos
                             : geometry().input_axes.find(letter);
    const Dimension own = index == std::string::npos ? Dimension() : geometry().input->dimension(index);
    const std::string& name = own.label.empty() ? own.scale_name : own.label;
    dimensions_[letter] = coordinates_.unique_name(name, letter);
    if (input() && own.scale && dimensions_[letter] == name) take_over(*input()->relative(name));
  }

  // Such as the latitudes of a curvilinear grid, and the map's projection.
  void take_over_auxiliary(const ZarrArray& source) {
    const auto take_named = [&](const std::string& name) {
      const std::shared_ptr<const ZarrArray> array =
          coordinates_.is_taken(name) ? nullptr : source.relative(name);
      if (!array || !take_over(*array)) return false;
      coordinates_.unique_name(name);
      return true;
    };
    std::string listed = source.text_attribute("coordinates");
    if (const Node* group = source.group()) listed += " " + as_text(member(group->attributes, "coordinates"));
    for (const std::string& name : names_in(listed)) {
      if (take_named(name)) auxiliary_.push_back(name);
    }
    const std::string mapping = source.text_attribute("grid_mapping");
    const auto is_present = [&](const std::string& name) {
      return coordinates_.is_taken(name) || take_named(name);
    };
    if (std::ranges::all_of(names_in(mapping), is_present)) grid_mapping_ = mapping;
  }

  // Returns false for an array that has a dimension which the predictions lack. The steps of a forecast are
  // not the input's.
  bool take_over(const ZarrArray& array) {
    const std::vector<std::string>& names = array.layout().dimensions;
    if (array.node().version != version() || names.size() != array.shape().size()) return false;
    for (size_t d = 0; d < names.size(); ++d) {
      const auto is_this = [&](const std::pair<const char, std::string>& dimension) {
        const char letter = dimension.first;
        return dimension.second == names[d] && geometry().lengths.at(letter) == array.shape()[d] &&
               letter != 'c' && !(letter == 't' && geometry().forecast);
      };
      if (std::ranges::none_of(dimensions_, is_this)) return false;
    }
    Node copy = array.node();
    copy.attributes.erase("bounds");
    add_copy(std::move(copy));
    return true;
  }

  // The attribute goes by the names of the axes, and the geometry by their order, which may differ.
  std::vector<double> voxel_size() const {
    const auto is_renamed = [](const std::pair<const char, std::string>& dimension) {
      return dimension.first >= 'x' && dimension.second != std::string{dimension.first};
    };
    const std::optional<std::array<double, 3>>& spacing = geometry().spacing;
    if (spacing && std::ranges::none_of(dimensions_, is_renamed)) return {spacing->begin(), spacing->end()};
    return geometry().input ? geometry().input->voxel_size() : std::vector<double>();
  }

  CfCoordinates coordinates_;
  std::map<char, std::string> dimensions_;
  std::vector<std::string> auxiliary_;
  std::string grid_mapping_;
};

}  // namespace

std::unique_ptr<ArraySink> group_sink(const fs::path& path, const Geometry& geometry, Role role) {
  return std::make_unique<GroupSink>(path, geometry, role);
}

}  // namespace ag::storage::zarr
