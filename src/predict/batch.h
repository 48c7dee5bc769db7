// Streams files through a predictor. The calling thread opens and surveys each file and queues its tiles.
// Workers read and predict the tiles, and pass them to the command's task.
#pragma once

#include "predict/batch_task.h"
#include "predict/rollouts.h"

namespace ag {

// What predicting needs to know of a volume.
SurveyPlan survey_plan(std::span<const Model> models, bool with_target);

// Bad input in a file is logged and recorded in its BatchFile, and the other files go on. Any other failure
// ends the batch. Ranks take whole files, but share the tiles of one that is a large part of the batch.
void run_batch(std::span<BatchFile> files, const Reading& reading, Predictor& predictor,
               const Rollouts& rollouts, const FileTaskMaker& make_task, const Context& context);

// Refuses, with a summary, if any of the files has failed.
void require_success(std::span<const BatchFile> files);

}  // namespace ag
