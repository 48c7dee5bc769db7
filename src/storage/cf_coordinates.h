// A new file's coordinates and attributes, as the CF conventions have them, for any format that follows
// those.
#pragma once

#include "storage/array_sink.h"

namespace ag::storage {

// A longer one is not read.
inline constexpr int64_t kLongestCoordinate = 1 << 22;

// The voxel size along z, y and x, as Fiji's HDF5 plugin and PlantSeg store it.
inline constexpr const char* kSpacingAttribute = "element_size_um";

struct CfCoordinate {
  std::string name;
  std::string axes;  // the letters of those that it runs along
  Shape shape;
  Number number;
  std::vector<std::byte> values;
  std::map<std::string, std::string> texts;  // its attributes
  std::map<std::string, std::vector<double>> numbers;
};

class CfCoordinates {
 public:
  // Those of the geometry. For each axis, the first in the list is the one that its dimension is named after.
  explicit CfCoordinates(const Geometry& geometry);

  // For an axis that has none yet.
  CfCoordinate& add_integers(char axis, std::span<const int64_t> values, const std::string& name = "");

  const std::vector<CfCoordinate>& list() const { return list_; }
  const std::map<char, std::string>& dimensions() const { return dimensions_; }

  // The names of the others, for the attribute "coordinates".
  const std::vector<std::string>& auxiliary() const { return auxiliary_; }

  // Takes the name, or if that is taken, one with suffixes.
  std::string unique_name(std::string name, char suffix = '_');
  bool is_taken(const std::string& name) const { return names_.contains(name); }

 private:
  CfCoordinate& add(const std::string& name, const std::string& axes, Number number, Bytes values);
  void add_copy(char axis, const Dimension& dimension);
  void add_forecast_times(const ForecastTimes& forecast);
  void add_times(const std::string& name, const std::string& axes, std::span<const double> times,
                 const ArraySource& original, const std::string& standard_name);

  std::vector<CfCoordinate> list_;
  std::map<char, std::string> dimensions_;
  std::vector<std::string> auxiliary_;
  std::set<std::string> names_;
  std::map<char, int> lengths_;
};

// The name and the text of the attribute that gives the units of an array's channels. There must be some.
std::pair<std::string, std::string> units_attribute(std::span<const std::string> units);

}  // namespace ag::storage
