#include "compile/operation_list.h"

#include "base/error.h"

namespace ag {

OperationList::OperationList(Runtime& runtime, const Capacity& capacity)
    : runtime_(runtime), capacity_(capacity) {
  if (capacity.finest() > kMostGridVoxels) {
    refuse("a grid of {} voxels is over the limit of {}; use a smaller patch, tile or shape",
           capacity.finest(), kMostGridVoxels);
  }
}

Tensor OperationList::tensor(int channels, Element element, GridId on) {
  Tensor made{.channels = channels, .pitch = pitch_of(channels), .element = element};
  made.data = buffers_.placeholder(static_cast<size_t>(padded_count(capacity_[on])) * made.voxel_bytes());
  return made;
}

Program OperationList::compile(const std::vector<Tensor*>& results) {
  buffers_.assign(operations_, results, runtime_.workspace());
  return runtime_.compile(operations_);
}

}  // namespace ag
