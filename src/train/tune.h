// Times the choices that are otherwise left to a cost model.
#pragma once

#include "compile/runtime.h"
#include "model/model_file.h"

namespace ag {

struct Candidate {
  std::string key;
  std::string value;  // as TOML
  double median_ms;   // of a prediction of the whole grid
};

struct Tuning {
  std::vector<Candidate> candidates;
  std::string config_lines;  // that pin the winners
};

// `median_ms` times some work. Tiles that would not fit in `memory` get a time of NaN.
Tuning tune(const Model& model, const Block& block, Runtime& like, size_t memory,
            const std::function<double(const std::function<void()>&)>& median_ms);

}  // namespace ag
