#pragma once

#include "planner/planner.h"

namespace ag {

struct ExplainRequest {
  std::filesystem::path source;  // a config or a model
  std::vector<std::string> overrides;
  std::optional<Extent> shape;
  int inputs = 0;  // 0 to take both from the data
  int outputs = 0;
};

struct ExplainedNode {
  std::string kind;
  std::vector<int> inputs;  // nodes are numbered by their place in the list
  int channels;
  int level;
  std::optional<int> layer;        // whose weights it uses, as the model file numbers them
  std::optional<int> gradient_of;  // in the backward pass: the forward node that it was derived from
};

struct ExplainedKernel {
  std::string kernel;
  std::string channels;
  std::string order;
  std::optional<Extent> extent;
  double flops;
  double bytes;
  std::vector<int> nodes;  // that were fused into it
};

struct Explanation {
  std::string model;
  std::string pass;  // a config's training step, or a model's prediction
  Extent shape;
  std::vector<ExplainedNode> nodes;
  std::vector<ExplainedKernel> kernels;
  double flops = 0;
  double bytes = 0;
  size_t memory = 0;
  Extent reach;
  std::vector<Choice> choices;  // the planner's, for a config with data
};

Explanation explain(const ExplainRequest& request, const Context& context);

}  // namespace ag
