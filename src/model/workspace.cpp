#include "model/workspace.h"

#include <algorithm>

namespace ag {

Tensor Workspace::take_tensor(int64_t voxels, int channels, Element element) {
  Tensor tensor{.channels = channels, .pitch = pitch_of(channels), .element = element};
  tensor.data = take_bytes(static_cast<size_t>(padded_count(voxels)) * tensor.voxel_bytes());
  return tensor;
}

void* Workspace::take_bytes(size_t bytes) {
  Slot* best = nullptr;
  for (Slot& slot : slots_) {
    if (!slot.taken && slot.bytes >= bytes && (!best || slot.bytes < best->bytes)) best = &slot;
  }
  if (!best) best = &slots_.emplace_back(Slot{backend_.allocate(bytes), bytes, false});
  best->taken = true;
  return best->buffer.get();
}

void* Workspace::keep_bytes(size_t bytes) {
  auto* memory = static_cast<std::byte*>(kept_.emplace_back(backend_.allocate(bytes)).get());
  // A piece at a time, so that merely counting a plan's memory takes none.
  constexpr size_t kPiece = size_t{256} << 10U;
  const std::vector<std::byte> zeros(std::min(bytes, kPiece));
  for (size_t done = 0; done < bytes; done += kPiece)
    backend_.upload(memory + done, zeros.data(), std::min(bytes - done, kPiece));
  return memory;
}

void Workspace::give_back(const void* memory) {
  for (Slot& slot : slots_) {
    if (slot.buffer.get() == memory) slot.taken = false;
  }
}

void Workspace::give_back_all() {
  for (Slot& slot : slots_) slot.taken = false;
}

}  // namespace ag
