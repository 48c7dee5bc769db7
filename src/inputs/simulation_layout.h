// Finds a simulation's fields in a file, and their axes, from what simulators store beside them.
#pragma once

#include "data/axes.h"
#include "inputs/folded_file.h"

namespace ag {

struct SimulationField {
  bool has_axis(char letter) const { return axes.letters.find(letter) != std::string::npos; }

  std::string name;
  Axes axes;
  bool is_quantity = false;  // unless it stores plain integers
  bool is_declared = false;  // it says whether it varies in time, as in The Well
};

struct SimulationLayout {
  std::string axes;       // what data.axes must be; empty if the dimensions have names
  std::string evidence;   // for those axes: "the coordinates beside it"
  bool has_time = false;  // a t axis may also count samples or an ensemble's members
  std::vector<SimulationField>
      fields;  // all on the grid of the largest; those with t, and then with n, come first
};

// Nothing unless the file shows an axis of time steps or samples, or `given`, which is data.axes, has one.
std::optional<SimulationLayout> find_simulation(const FoldedFile& file, const std::string& given);

// Whether the name is that of a coordinate, such as "time" or "x-coordinate".
bool names_coordinate(const std::string& dataset);

// Whether a dataset is in a group of coordinates, parameters or boundary conditions, and so is no field.
bool describes_simulation(const std::string& dataset);

}  // namespace ag
