#include "model/workspace.h"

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
  void* memory = kept_.emplace_back(backend_.allocate(bytes)).get();
  backend_.upload(memory, std::vector<std::byte>(bytes).data(), bytes);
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
