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

// The three arrays of a view, in memory that is laid out like that.
VolumeView view_of(const std::byte* bytes, const BoxLayout& layout, const Extent& extent, bool is_masked) {
  return {reinterpret_cast<const float*>(bytes), reinterpret_cast<const float*>(bytes + layout.target),
          is_masked ? reinterpret_cast<const uint8_t*>(bytes + layout.mask) : nullptr, extent};
}

Sample sample_of(const VolumeView& volume, const Box& box) {
  return {.volume = volume,
          .origin = box.origin,
          .grids = {Grid{.extent = box.extent, .masked = volume.mask != nullptr}},
          .counted = {.extent = box.extent}};
}

}  // namespace

Feeder::Feeder(Backend& backend, int inputs, int64_t capacity, int target_channels)
    : backend_(backend),
      capacity_(capacity),
      input_pitch_(pitch_of(inputs)),
      target_pitch_(pitch_of(target_channels)) {}

size_t Feeder::staging_bytes() const {
  return backend_.shares_host_memory() ? 0 : 2 * BoxLayout(capacity_, input_pitch_, target_pitch_).bytes;
}

size_t Feeder::resident_bytes(const Volume& volume) const {
  // A GPU hands memory out in pages of up to this size.
  constexpr size_t kPage = size_t{2} << 20U;
  const size_t bytes = BoxLayout(volume.voxels(), input_pitch_, target_pitch_).bytes;
  return std::min(2 * bytes, round_up(bytes, kPage));
}

void Feeder::make_resident(const Volume& volume, const std::function<void(const Box&, Block&)>& read) {
  const BoxLayout layout(volume.voxels(), input_pitch_, target_pitch_);
  auto* bytes = static_cast<std::byte*>(buffers_.emplace_back(backend_.allocate(layout.bytes)).get());
  // In parts, so that the host needs no more memory than it does for a sample.
  const Partition parts{volume.extent, contiguous_part(volume.extent, capacity_)};
  Block block;
  for (int64_t i = 0, first = 0; i < parts.count(); ++i, first += block.voxels()) {
    read(parts.at(i), block);
    const auto upload = [&]<class T>(const std::vector<T>& values, int pitch, size_t offset) {
      if (values.empty()) return;
      backend_.upload(bytes + offset + sizeof(T) * first * pitch, values.data(), sizeof(T) * values.size());
    };
    upload(block.input.values, input_pitch_, 0);
    upload(block.target.values, target_pitch_, layout.target);
    upload(block.mask, 1, layout.mask);
  }
  resident_[&volume] = view_of(bytes, layout, volume.extent, !block.mask.empty());
}

Sample Feeder::sample(const Block& block, const Box& box) {
  if (!backend_.shares_host_memory()) return sample_of(send(block, box), {.extent = box.extent});
  const auto first_of = [](const auto& values) { return values.empty() ? nullptr : values.data(); };
  return sample_of(
      {first_of(block.input.values), first_of(block.target.values), first_of(block.mask), block.extent}, box);
}

Sample Feeder::sample(const Volume& resident, const Box& box) const {
  return sample_of(resident_.at(&resident), box);
}

Sample Feeder::warped(Sample sample, const Patch& patch) {
  sample.grids = {patch.grid};
  sample.grids[0].masked |= sample.volume.mask != nullptr;
  sample.intensity = patch.intensity;
  sample.warp = patch.warp;
  return sample;
}

Sample Feeder::windowed(Sample sample, const Tile& tile) {
  sample.grids[0].periodic = tile.periodic;
  sample.counted = tile.kept;
  return sample;
}

VolumeView Feeder::send(const Block& block, const Box& box) {
  if (!stager_) stager_ = backend_.make_stager(staging_bytes() / 2);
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
  return view_of(sent, layout, box.extent, !block.mask.empty());
}

}  // namespace ag
