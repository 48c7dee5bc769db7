// What someone who is handed a model needs to know: what it expects, what its outputs mean, and how it
// scored. It names no files, as the model does not.
#pragma once

#include "model/model_file.h"

namespace ag {

// For people.
std::string card_text(const Model& model);

// For programs: the members of a JSON object, each as JSON. docs/export.md lists them.
std::vector<std::pair<std::string, std::string>> card_members(const Model& model);

}  // namespace ag
