#pragma once

#include <map>
#include <set>

#include "model/model_file.h"

namespace ag {

// The coordinates of a prediction file, in the form that NetCDF's readers expect: those of the input, and for
// a forecast the times that it is for.
class PredictionCoordinates {
 public:
  PredictionCoordinates(io::OutputFile& file, const VolumeFile& input, const Model& model);

  // `letters` are the dataset's axes.
  void attach_to(const std::string& dataset, const std::string& letters);

 private:
  std::string unique_name(std::string name, char suffix = '_');
  void add_forecast_times(const Coordinate& time, const Model& model);
  std::string add_times(const std::string& name, const std::vector<double>& times, const Coordinate& original,
                        const std::string& standard_name);
  void add_indices(const VolumeFile& input, const Model& model);

  io::OutputFile& file_;
  std::set<std::string> names_{"predictions", "labels", ""};
  std::map<char, std::string> scales_;  // by axis
  std::string auxiliary_;               // the names of further coordinates, as CF lists them
};

}  // namespace ag
