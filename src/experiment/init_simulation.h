// Makes a forecast or a surrogate of a file that holds a simulation.
#pragma once

#include "base/log.h"
#include "config/request.h"
#include "inputs/folded_file.h"

namespace ag {

// What was chosen, for the config's comments.
struct SimulationChoices {
  bool is_simulation = false;
  std::string axes_evidence;  // if the axes were set
  bool sets_lead = false;
  bool sets_boundary = false;
};

// Whether it has keys that only make sense of data in time. A t alone may stand for samples.
bool speaks_of_time(const Config& config);

// Sets those of the axes, the lead, the datasets and the boundary that the file settles and the user has not
// given. Asks for the order of an array that has too many nameless axes.
SimulationChoices take_simulation(const FoldedFile& file, bool has_labels_beside, ConfigRequest& settings,
                                  const Log& log);

}  // namespace ag
