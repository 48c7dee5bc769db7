#pragma once

#include "storage/hdf5/output_file.h"

namespace ag::storage::hdf5 {

// Writes a file's coordinates as dimension scales, in the form that NetCDF's readers expect.
class CoordinateWriter {
 public:
  CoordinateWriter(OutputFile& file, const Geometry& geometry);

  // `letters` are the dataset's axes.
  void attach_to(const std::string& dataset, const std::string& letters);

 private:
  std::string unique_name(std::string name, char suffix = '_');
  void add_copy(const std::string& name, const std::shared_ptr<const ArraySource>& original);
  void add_forecast_times(const ForecastTimes& forecast);
  std::string add_times(const std::string& name, const std::vector<double>& times,
                        const ArraySource& original, const std::string& standard_name);
  void add_indices(const Geometry& geometry);

  OutputFile& file_;
  std::set<std::string> names_;         // that are taken
  std::map<char, std::string> scales_;  // by axis
  std::string auxiliary_;               // the names of further coordinates, as CF lists them
};

}  // namespace ag::storage::hdf5
