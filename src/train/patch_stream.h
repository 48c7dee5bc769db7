#pragma once

#include <future>

#include "base/profiler.h"
#include "data/sampler.h"
#include "model/model_file.h"

namespace ag {

// Reads the patches of volumes that are not held in memory, some draws ahead of their use.
class PatchStream {
 public:
  PatchStream(const Model& model, std::span<const Volume> volumes, Sampler& sampler, Profiler* profiler)
      : model_(model), volumes_(volumes), sampler_(sampler), profiler_(profiler) {}

  // The source box of the first of these draws, which lasts until the next call. The rest are begun.
  const Block& source_of(std::span<const int64_t> draws);

  // Drops what was read ahead, for when the sampler's draws have changed.
  void forget() { reading_.clear(); }

 private:
  const Model& model_;
  std::span<const Volume> volumes_;
  Sampler& sampler_;
  Profiler* profiler_;
  std::map<int64_t, std::shared_future<Block>> reading_;
};

}  // namespace ag
