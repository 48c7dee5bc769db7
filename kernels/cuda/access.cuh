// How device code reaches memory: shared memory, and runs of a tensor's elements in either precision.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <type_traits>

#include "kernels/api/types.h"

#define AG_DEVICE __device__ __forceinline__

namespace ag::cuda {

inline constexpr int kWarp = 32;

extern __shared__ __align__(128) unsigned char dynamic_shared[];

template <class T>
AG_DEVICE T* shared_memory() {
  return reinterpret_cast<T*>(dynamic_shared);
}

AG_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }

AG_DEVICE int lowest_bit(unsigned bits) { return __ffs(static_cast<int>(bits)) - 1; }

// For loops in which a launch's threads stride over all items.
AG_DEVICE int64_t first_item() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
AG_DEVICE int64_t item_stride() { return int64_t{gridDim.x} * blockDim.x; }

// Aligned so that it moves in as few accesses as can be, of up to 16 bytes each.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T at[kCount];
};

template <int kCount>
using Floats = Pack<float, kCount>;

// Elements as they were loaded. A thread first waits for a load where it converts it, so loads that should
// overlap are kept like this. In whole words, since nvcc would at once unpack narrower values.
template <class T, int kCount>
class Loaded {
 public:
  Loaded() = default;
  AG_INLINE explicit Loaded(const T* from) : words_(*reinterpret_cast<const Words*>(from)) {}

  AG_INLINE Floats<kCount> floats() const {
    Floats<kCount> values;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if constexpr (std::is_same_v<T, float>) {
        values.at[i] = words_.at[i];
      } else {
        const uint32_t word = words_.at[i / 2];
        values.at[i] = std::bit_cast<float>(i % 2 == 0 ? word << 16U : word & 0xFFFF0000U);
      }
    }
    return values;
  }

 private:
  using Pairs = Pack<std::conditional_t<kCount == 1, uint16_t, uint32_t>, (kCount + 1) / 2>;
  using Words = std::conditional_t<std::is_same_v<T, float>, Floats<kCount>, Pairs>;

  Words words_ = {};
};

template <int kCount, class T>
AG_INLINE Floats<kCount> load_floats(const T* from) {
  return Loaded<T, kCount>(from).floats();
}

// Rounds to nearest.
template <int kCount, class T>
AG_INLINE void store_floats(T* to, const Floats<kCount>& values) {
  Pack<T, kCount> stored;
#pragma unroll
  for (int i = 0; i < kCount; ++i) stored.at[i] = static_cast<T>(values.at[i]);
  *reinterpret_cast<Pack<T, kCount>*>(to) = stored;
}

template <int kCount>
AG_INLINE Floats<kCount> load_floats(const Tensor& tensor, int64_t index) {
  if (tensor.element == Element::fp32) return load_floats<kCount>(tensor.floats() + index);
  return load_floats<kCount>(static_cast<const __nv_bfloat16*>(tensor.data) + index);
}

template <int kCount>
AG_INLINE void store_floats(const Tensor& tensor, int64_t index, const Floats<kCount>& values) {
  if (tensor.element == Element::fp32) return store_floats(tensor.floats() + index, values);
  store_floats(static_cast<__nv_bfloat16*>(tensor.data) + index, values);
}

template <int kCount>
AG_INLINE void add_scaled(Floats<kCount>& sums, float factor, const Floats<kCount>& values) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) sums.at[i] += factor * values.at[i];
}

// Calls body(an element), in a kernel whose operands are T. Only one for bf16 meets both kinds.
template <class T, class Body>
AG_DEVICE void with_element(Element element, const Body& body) {
  if constexpr (!std::is_same_v<T, float>) {
    if (element != Element::fp32) return body(T());
  }
  body(float());
}

// Element access for the scalar lane maths.
struct ScalarIo {
  AG_INLINE bool load_signs(const uint8_t* signs) const { return *signs != 0; }
  AG_INLINE void store_signs(uint8_t* signs, bool positive) const { *signs = positive ? 1 : 0; }
  AG_INLINE float load(const Tensor& tensor, int64_t index) const {
    return load_floats<1>(tensor, index).at[0];
  }
  AG_INLINE void store(const Tensor& tensor, int64_t index, float value) const {
    store_floats<1>(tensor, index, {{value}});
  }
};

}  // namespace ag::cuda
