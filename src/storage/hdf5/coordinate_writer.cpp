#include "storage/hdf5/coordinate_writer.h"

#include <fmt/ranges.h>

#include <numeric>

#include "storage/cf_coordinates.h"

namespace ag::storage::hdf5 {
namespace {

// NetCDF's readers refuse a dataset with scales on only some dimensions, so the others get their indices.
void add_indices(CfCoordinates& coordinates, const Geometry& geometry) {
  for (const auto& [letter, count] : geometry.lengths) {
    if (coordinates.dimensions().contains(letter)) continue;
    std::vector<int64_t> indices(count);
    std::iota(indices.begin(), indices.end(), 0);
    coordinates.add_integers(letter, letter == 'c' && !geometry.classes.empty() ? geometry.classes : indices);
  }
}

}  // namespace

CoordinateWriter::CoordinateWriter(OutputFile& file, const Geometry& geometry) : file_(file) {
  CfCoordinates coordinates(geometry);
  if (!coordinates.list().empty()) add_indices(coordinates, geometry);
  scales_ = coordinates.dimensions();
  auxiliary_ = fmt::format("{}", fmt::join(coordinates.auxiliary(), " "));
  for (const CfCoordinate& coordinate : coordinates.list()) {
    const std::string& name = coordinate.name;
    file_.add_whole(name, {coordinate.length()}, coordinate.number, coordinate.values.data(), Storage::plain);
    const std::string& scale = scales_.at(coordinate.axis);
    name == scale ? file_.make_scale(name) : file_.attach_scale(name, 0, scale);
    for (const auto& [key, text] : coordinate.texts) file_.set_attribute(name, key, text);
    for (const auto& [key, values] : coordinate.numbers) file_.set_attribute<double>(name, key, values);
  }
}

void CoordinateWriter::attach_to(const std::string& dataset, const std::string& letters) {
  for (size_t d = 0; !scales_.empty() && d < letters.size(); ++d)
    file_.attach_scale(dataset, d, scales_.at(letters[d]));
  if (!auxiliary_.empty()) file_.set_attribute(dataset, "coordinates", auxiliary_);
}

}  // namespace ag::storage::hdf5
