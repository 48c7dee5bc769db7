#pragma once

#include "data/formats.h"
#include "predict/prediction_file.h"
#include "storage/memory_sink.h"

namespace ag {

struct PredictRequest : anisogrid::PredictRequest {
  // As the members above ask for them. The kind has no format unless one is named.
  OutputFormat output;
  OutputKind kind;
};

struct PredictedFiles {
  // Those of a file that are written: none, one or two.
  std::vector<std::filesystem::path> outputs_of(size_t index) const;

  std::vector<BatchFile> files;
  std::vector<OutputFormat> formats;           // one for each
  std::vector<std::filesystem::path> outputs;  // one for each, if the request has a folder
  std::vector<std::filesystem::path>
      extras;  // likewise; empty unless the probabilities or the spread have a file
  std::vector<storage::NamedArrays> arrays;  // one for each, if it has none
  std::vector<std::string> input_axes;       // likewise: the arrays' letter for each dimension of the input
};

PredictedFiles predict(const PredictRequest& request, const Context& context);

}  // namespace ag
