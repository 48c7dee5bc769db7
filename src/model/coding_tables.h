// A model's Coding as plain numbers, for the runtimes that compute it themselves.
#pragma once

#include "model/model_file.h"

namespace ag {

// The steps come in the order of the members. InputChannel::kNone stands for no channel.
struct CodingTables {
  explicit CodingTables(const Model& model)
      : subtrahends(model.inputs, InputChannel::kNone), exponentiates(model.config->data.takes_logarithm()) {
    const Coding coding = model.coding();
    if (model.config->train.loss == LossKind::poisson) means = model.normalization.target.offset;
    for (int c = 0; c < std::ssize(model.lagged_channels); ++c) {
      if (exponentiates && model.lagged_channels[c].output != InputChannel::kNone) logarithms.push_back(c);
      subtrahends[c] = coding.subtrahend_of(c);
    }
    for (int c = 0; c < model.outputs; ++c) {
      bases.push_back(coding.base_of(c));
      if (!exponentiates && coding.is_never_negative(c)) floors.push_back(c);
    }
  }

  // Before the normalisation.
  std::vector<int64_t> logarithms;   // the inputs that are replaced by theirs
  std::vector<int64_t> subtrahends;  // for each input, the one that is then subtracted from it

  // Once the outputs are no longer standardised.
  std::vector<double>
      means;  // if there are any, an output v becomes mean * exp(min(v / mean - 1, kLargestExponent))
  std::vector<int64_t> bases;  // for each output, the input that is added to it, as the steps above left that
  bool exponentiates;
  std::vector<int64_t> floors;  // the outputs that are raised to zero
};

}  // namespace ag
