#include "model/array_scaling.h"

#include "data/samples.h"
#include "storage/block_cache.h"

namespace ag {

Scaling scaling_of_sample(const Model& model, const anisogrid::Sample& sample) {
  anisogrid::ModelRequest request;
  request.samples = {sample};
  const Samples samples(request);
  Config config = model.config;
  config.data.axes = "czyx";
  config.data.mask = sample.mask ? "mask" : "";
  // The sample has the channels that the network is given, already stacked and encoded.
  config.data.lead = 0;
  config.data.history.clear();
  config.data.scalars.clear();
  config.data.clock.reset();
  config.data.orientation.clear();
  storage::BlockCache cache(0);
  const Reading reading{.config = config,
                        .cache = cache,
                        .with_target = false,
                        .inputs = model.inputs,
                        .orientation = Orientation::stored,
                        .samples = &samples};
  const auto file = std::make_shared<const VolumeFile>(samples.names_for("files").front(), reading);
  Volume volume = volume_of(file, 0, config.data);
  SurveyPlan plan{.head = config.head(), .direction = config.data.direction};
  model.normalization.prepare(plan);
  volume.survey = survey_of(volume, plan);
  return model.normalization.scaling_of(volume);
}

}  // namespace ag
