// The last pass. Operations are written with placeholders for their arrays, and this gives them memory.
#pragma once

#include "compile/planned_operation.h"
#include "compile/workspace.h"

namespace ag {

class Buffers {
 public:
  // Stands for an array until assign() replaces it. It cannot be dereferenced or offset.
  void* placeholder(size_t bytes);

  // Replaces the placeholders in the operations and in `results`. An array has its memory from the first
  // operation that names it to the last, or to the end if it is a result. Other pointers are left alone, and
  // what they point to is never chosen to be overwritten.
  void assign(std::span<PlannedOperation> operations, std::span<Tensor* const> results,
              Workspace& workspace) const;

 private:
  std::vector<size_t> bytes_;
};

}  // namespace ag
