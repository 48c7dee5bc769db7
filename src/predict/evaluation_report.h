// The page that shows an evaluation.
#pragma once

#include "predict/cleaner.h"
#include "predict/evaluate.h"
#include "report/pair_sample.h"

namespace ag {

// Of each regressed channel that is drawn, from a tile whose block holds the target.
std::vector<PairSample> sample_pairs(const TileResult& result, const Volume& volume);

// Predicts the tiles that the slices of the worst few volumes cross once more, so no others' are ever kept.
// `frames` has the time step of each of the evaluation's volumes.
void write_evaluation_report(const EvaluateRequest& request, const EvaluatedFiles& batch,
                             std::span<const int> frames, std::span<const PairSample> pairs,
                             const Reading& reading, Predictor& predictor, const Cleaner& cleaner,
                             const Context& context);

}  // namespace ag
