#include "engine/feeder.h"

#include "kernels/math/crop.h"

namespace ag {
namespace {

// Where the parts of a box lie in a staging buffer.
struct BoxLayout {
  BoxLayout(int64_t voxels, int input_pitch, int target_pitch)
      : target(sizeof(float) * padded_count(voxels) * input_pitch),
        mask(target + sizeof(float) * padded_count(voxels) * target_pitch),
        bytes(mask + voxels) {}

  size_t target;
  size_t mask;
  size_t bytes;
};

template <class Place>
VolumeView view_of(const Volume& volume, const Place& place) {
  const auto part = [&]<class T>(const std::vector<T>& values) {
    return values.empty() ? nullptr : static_cast<const T*>(place(std::as_bytes(std::span(values))));
  };
  return {part(volume.input.values), part(volume.target.values), part(volume.mask), volume.extent};
}

}  // namespace

Feeder::Feeder(const Runtime& runtime, int64_t capacity, int target_channels)
    : backend_(runtime.backend()),
      periodic_(runtime.network().config.periodic()),
      box_bytes_(BoxLayout(capacity, pitch_of(runtime.network().inputs()), pitch_of(target_channels)).bytes) {
}

size_t Feeder::staging_bytes() const { return backend_.shares_host_memory() ? 0 : 2 * box_bytes_; }

bool Feeder::make_resident(std::span<const Volume> volumes, size_t& memory) {
  if (backend_.shares_host_memory()) return true;
  // A GPU hands memory out in pages of up to this size.
  constexpr size_t kPage = size_t{2} << 20U;
  size_t bytes = 0;
  for (const Volume& volume : volumes) {
    view_of(volume, [&](std::span<const std::byte> part) -> const void* {
      bytes += std::min(2 * part.size(), round_up(part.size(), kPage));
      return part.data();
    });
  }
  if (bytes > memory) return false;
  memory -= bytes;
  for (const Volume& volume : volumes) {
    resident_[&volume] = view_of(volume, [&](std::span<const std::byte> part) {
      void* copy = mirrors_.emplace_back(backend_.allocate(part.size())).get();
      backend_.upload(copy, part.data(), part.size());
      return copy;
    });
  }
  return true;
}

Sample Feeder::sample(const Volume& volume, const Box& box) {
  const auto found = resident_.find(&volume);
  const auto in_place = [](std::span<const std::byte> part) -> const void* { return part.data(); };
  const Sample sample{.volume = found != resident_.end() ? found->second : view_of(volume, in_place),
                      .origin = box.origin,
                      .levels = {volume.grid_of(box, periodic_)},
                      .counted = {.extent = box.extent}};
  return found != resident_.end() || backend_.shares_host_memory() ? sample : send(volume, sample);
}

Sample Feeder::sample(const Volume& volume, const Patch& patch) {
  Sample warped = sample(volume, patch.source);
  warped.levels = {patch.grid};
  warped.intensity = patch.intensity;
  warped.warp = patch.warp;
  return warped;
}

Sample Feeder::send(const Volume& volume, const Sample& on_host) {
  if (!stager_) stager_ = backend_.make_stager(box_bytes_);
  const Extent& extent = on_host.grid().extent;
  const BoxLayout layout(voxel_count(extent), volume.input.pitch, volume.target.pitch);
  const std::byte* sent = stager_(layout.bytes, [&](std::byte* bytes) {
    for (int z = 0; z < extent[0]; ++z) {
      for (int y = 0; y < extent[1]; ++y) {
        math::for_each_run(on_host, z, y, [&](int64_t from, int x, int count) {
          const auto copy = [&]<class T>(const std::vector<T>& values, int pitch, size_t offset) {
            if (values.empty()) return;
            std::copy_n(&values[from * pitch], int64_t{count} * pitch,
                        reinterpret_cast<T*>(bytes + offset) + math::flat_index(extent, z, y, x) * pitch);
          };
          copy(volume.input.values, volume.input.pitch, 0);
          copy(volume.target.values, volume.target.pitch, layout.target);
          copy(volume.mask, 1, layout.mask);
        });
      }
    }
  });
  Sample sample = on_host;
  sample.origin = {};
  sample.volume = {reinterpret_cast<const float*>(sent), reinterpret_cast<const float*>(sent + layout.target),
                   volume.mask.empty() ? nullptr : reinterpret_cast<const uint8_t*>(sent + layout.mask),
                   extent};
  return sample;
}

}  // namespace ag
