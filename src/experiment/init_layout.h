// Guesses, from names alone, which files are for what and which of their datasets is which.
#pragma once

#include "config/reader.h"
#include "experiment/init_simulation.h"

namespace ag {

struct DataLayout {
  ConfigRequest settings;  // the user's, with the files and datasets filled in
  std::vector<std::filesystem::path> train;
  std::vector<std::filesystem::path> validation;
  std::vector<std::string> unused;     // the first file's other volumes, or the other files of each case
  std::filesystem::path dataset_json;  // if one has described the data
  SimulationChoices simulation;
};

// Refuses, with the choices, where a guess would not be safe.
DataLayout guess_layout(std::span<const std::string> arguments, ConfigRequest settings, const Log& log);

}  // namespace ag
