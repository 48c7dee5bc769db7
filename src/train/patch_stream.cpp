#include "train/patch_stream.h"

namespace ag {

const Block& PatchStream::source_of(std::span<const int64_t> draws) {
  reading_.erase(reading_.begin(), reading_.lower_bound(draws.front()));
  for (const int64_t number : draws) {
    if (reading_.contains(number)) continue;
    reading_[number] = std::async(std::launch::async, [this, draw = sampler_.draw(number)] {
      const ProfileScope scope(profiler_, Phase::reading);
      const Volume& volume = volumes_[draw.volume];
      Block block;
      model_.read(volume, volume.scaling, draw.patch.source, Parts::target, block);
      return block;
    });
  }
  const ProfileScope waiting(profiler_, Phase::reading);
  return reading_[draws.front()].get();
}

}  // namespace ag
