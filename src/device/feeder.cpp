#include "device/feeder.h"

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
VolumeView view_of(const Block& block, const Place& place) {
  const auto part = [&]<class T>(const std::vector<T>& values) {
    return values.empty() ? nullptr : static_cast<const T*>(place(std::as_bytes(std::span(values))));
  };
  return {part(block.input.values), part(block.target.values), part(block.mask), block.extent};
}

}  // namespace

Feeder::Feeder(Backend& backend, int inputs, int64_t capacity, int target_channels)
    : backend_(backend), box_bytes_(BoxLayout(capacity, pitch_of(inputs), pitch_of(target_channels)).bytes) {}

size_t Feeder::staging_bytes() const { return backend_.shares_host_memory() ? 0 : 2 * box_bytes_; }

bool Feeder::make_resident(std::span<const Block* const> blocks, size_t& memory) {
  if (backend_.shares_host_memory()) return true;
  // A GPU hands memory out in pages of up to this size.
  constexpr size_t kPage = size_t{2} << 20U;
  size_t bytes = 0;
  for (const Block* block : blocks) {
    view_of(*block, [&](std::span<const std::byte> part) -> const void* {
      bytes += std::min(2 * part.size(), round_up(part.size(), kPage));
      return part.data();
    });
  }
  if (bytes > memory) return false;
  memory -= bytes;
  for (const Block* block : blocks) {
    resident_[block] = view_of(*block, [&](std::span<const std::byte> part) {
      void* copy = mirrors_.emplace_back(backend_.allocate(part.size())).get();
      backend_.upload(copy, part.data(), part.size());
      return copy;
    });
  }
  return true;
}

Sample Feeder::sample(const Block& block, const Box& box) {
  Sample sample{.origin = box.origin,
                .grids = {Grid{.extent = box.extent, .masked = !block.mask.empty()}},
                .counted = {.extent = box.extent}};
  if (const auto found = resident_.find(&block); found != resident_.end()) {
    sample.volume = found->second;
  } else if (backend_.shares_host_memory()) {
    sample.volume =
        view_of(block, [](std::span<const std::byte> part) -> const void* { return part.data(); });
  } else {
    sample.volume = send(block, box);
    sample.origin = {};
  }
  return sample;
}

Sample Feeder::sample(const Block& block, const Extent& origin, const Patch& patch) {
  Sample warped = sample(block, {origin, patch.source.extent});
  warped.grids = {patch.grid};
  warped.grids[0].masked |= !block.mask.empty();
  warped.intensity = patch.intensity;
  warped.warp = patch.warp;
  return warped;
}

Sample Feeder::sample(const Block& block, const Extent& origin, const Tile& tile) {
  Sample window = sample(block, {origin, tile.window.extent});
  window.grids[0].periodic = tile.periodic;
  window.counted = tile.kept;
  return window;
}

VolumeView Feeder::send(const Block& block, const Box& box) {
  if (!stager_) stager_ = backend_.make_stager(box_bytes_);
  const BoxLayout layout(voxel_count(box.extent), block.input.pitch, block.target.pitch);
  const std::byte* sent = stager_(layout.bytes, [&](std::byte* bytes) {
    const auto copy = [&]<class T>(const std::vector<T>& values, int pitch, size_t offset) {
      if (values.empty()) return;
      copy_box(values.data(), block.extent, box, reinterpret_cast<T*>(bytes + offset), box.extent, {}, pitch);
    };
    copy(block.input.values, block.input.pitch, 0);
    copy(block.target.values, block.target.pitch, layout.target);
    copy(block.mask, 1, layout.mask);
  });
  return {reinterpret_cast<const float*>(sent), reinterpret_cast<const float*>(sent + layout.target),
          block.mask.empty() ? nullptr : reinterpret_cast<const uint8_t*>(sent + layout.mask), box.extent};
}

}  // namespace ag
