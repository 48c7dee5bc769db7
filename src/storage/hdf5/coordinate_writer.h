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
  OutputFile& file_;
  std::map<char, std::string> scales_;  // by axis
  std::string auxiliary_;               // the names of further coordinates, as CF lists them
};

}  // namespace ag::storage::hdf5
