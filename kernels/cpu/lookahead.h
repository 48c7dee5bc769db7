#pragma once

#include <hwy/cache_control.h>

#include "kernels/api/operations.h"

namespace ag::cpu {

// The cache lines that the next chunk will need. The products ask for one in each turn of their inner loops,
// which hides the wait for memory behind arithmetic.
class Lookahead {
 public:
  // The position in the current run, which an inner loop can keep in registers.
  struct Cursor {
    const char* next = nullptr;
    const char* end = nullptr;
  };

  void clear() {
    cursor = {};
    count_ = taken_ = 0;
  }

  void add(const Tensor& tensor, int64_t first) {
    add(static_cast<const char*>(tensor.data), static_cast<int>(tensor.voxel_bytes()), first);
  }

  template <class T>
  void add(const T* values, int pitch, int64_t first) {
    if (!values) return;
    const auto* begin = reinterpret_cast<const char*>(values + first * pitch);
    runs_[count_++] = {begin, begin + sizeof(T) * kChunk * pitch};
  }

  // A streamed output is never read. A skip is the layer's own input, which the gather brings in.
  void add(const ForwardEpilogue& epilogue, int pitch, int64_t first) {
    add(epilogue.signs, pitch, first);
    for (const Tensor* written : {&epilogue.output, &epilogue.dropped, &epilogue.slope}) add(*written, first);
  }

  // The gated gradient takes the input's place, and the whole one the skip's if there is one.
  void add(const BackwardEpilogue& epilogue, int pitch, int64_t first) {
    add(epilogue.signs, pitch, first);
    add(epilogue.slope, first);
    add(epilogue.skip ? epilogue.skip : epilogue.whole, first);
  }

  AG_INLINE void fetch_line(Cursor& at) {
    if (__builtin_expect(at.next >= at.end, 0)) {
      if (taken_ == count_) return;
      at = runs_[taken_++];
    }
    hwy::Prefetch(at.next);
    at.next += kLineBytes;
  }

  // For kernels with too little arithmetic to have fetched it all.
  AG_INLINE void fetch_rest() {
    for (Cursor at = cursor;; at = runs_[taken_++]) {
      for (; at.next < at.end; at.next += kLineBytes) hwy::Prefetch(at.next);
      if (taken_ == count_) return;
    }
  }

  Cursor cursor;

 private:
  static constexpr int kLineBytes = 64;

  std::array<Cursor, 8> runs_;
  int count_ = 0;
  int taken_ = 0;
};

}  // namespace ag::cpu
