#pragma once

#include "model/model_file.h"

namespace ag {

// What a model's card says of one of its inputs.
struct DescribedInput {
  enum class Kind { field, scalar, clock };

  Kind kind = Kind::field;
  std::string name;  // the same at every lag, unless data.channel_names says otherwise
  InputChannel in_time;
};

// `data` is the model's, without the names of files.
std::vector<DescribedInput> describe_inputs(const Model& model, const DataConfig& data);

}  // namespace ag
