#include "storage/hdf5/coordinate_writer.h"

#include <fmt/ranges.h>

#include <numeric>

#include "storage/cf_coordinates.h"

namespace ag::storage::hdf5 {
namespace {

// How NetCDF marks a scale that only names a dimension.
constexpr const char* kOnlyDimension = "This is a netCDF dimension but not a netCDF variable.";

// NetCDF's readers refuse a dataset with scales on only some dimensions, so the others get their indices.
// Those that are named after the input's come first, to keep their names.
void add_indices(CfCoordinates& coordinates, const Geometry& geometry) {
  for (const bool named : {true, false}) {
    for (const auto& [letter, count] : geometry.lengths) {
      if (coordinates.dimensions().contains(letter) || geometry.names.contains(letter) != named) continue;
      std::vector<int64_t> indices(count);
      std::iota(indices.begin(), indices.end(), 0);
      coordinates.add_integers(letter,
                               letter == 'c' && !geometry.classes.empty() ? geometry.classes : indices,
                               named ? geometry.names.at(letter) : "");
    }
  }
}

}  // namespace

CoordinateWriter::CoordinateWriter(OutputFile& file, const Geometry& geometry) : file_(file) {
  CfCoordinates coordinates(geometry);
  if (!coordinates.list().empty() || !geometry.names.empty()) add_indices(coordinates, geometry);
  scales_ = coordinates.dimensions();
  auxiliary_ = fmt::format("{}", fmt::join(coordinates.auxiliary(), " "));
  const auto is_scale = [&](const CfCoordinate& one) { return one.name == scales_.at(one.axes.front()); };
  for (const CfCoordinate& coordinate : coordinates.list()) {
    const std::string& name = coordinate.name;
    file_.add_whole(name, coordinate.shape, coordinate.number, coordinate.values.data(), Storage::plain);
    // Indices under the input's name would be aligned with its own coordinate, which may be text.
    if (is_scale(coordinate))
      file_.make_scale(name, geometry.names.contains(coordinate.axes.front()) ? kOnlyDimension : name);
    for (const auto& [key, text] : coordinate.texts) file_.set_attribute(name, key, text);
    for (const auto& [key, values] : coordinate.numbers) file_.set_attribute<double>(name, key, values);
  }
  for (const CfCoordinate& coordinate : coordinates.list()) {
    for (size_t d = 0; !is_scale(coordinate) && d < coordinate.axes.size(); ++d)
      file_.attach_scale(coordinate.name, d, scales_.at(coordinate.axes[d]));
  }
}

void CoordinateWriter::attach_to(const std::string& dataset, const std::string& letters) {
  for (size_t d = 0; !scales_.empty() && d < letters.size(); ++d)
    file_.attach_scale(dataset, d, scales_.at(letters[d]));
  if (!auxiliary_.empty()) file_.set_attribute(dataset, "coordinates", auxiliary_);
}

}  // namespace ag::storage::hdf5
