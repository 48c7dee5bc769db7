#include "engine/feeder.h"

namespace ag {

Feeder::Feeder(const Runtime& runtime, std::span<const Volume> volumes)
    : periodic_(runtime.network().periodic()) {
  const auto mirror = [&]<class T>(const std::vector<T>& values) -> const T* {
    if (values.empty()) return nullptr;
    return static_cast<const T*>(
        mirrors_.emplace_back(runtime.backend().mirror(std::as_bytes(std::span(values)))).get());
  };
  for (const Volume& volume : volumes) {
    views_.push_back(
        {mirror(volume.input.values), mirror(volume.target.values), mirror(volume.mask), volume.extent});
  }
}

Sample Feeder::sample(size_t volume, const Box& box) const {
  return sample_of(views_[volume], box, periodic_);
}

}  // namespace ag
