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

template <int kCount, class T>
AG_INLINE Pack<T, kCount> load_pack(const T* from) {
  return *reinterpret_cast<const Pack<T, kCount>*>(from);
}

// A thread first waits for a load where it converts it, so loads that should overlap are kept as they are.
template <int kCount, class T>
AG_INLINE Floats<kCount> as_floats(const Pack<T, kCount>& stored) {
  Floats<kCount> values;
#pragma unroll
  for (int i = 0; i < kCount; ++i) values.at[i] = static_cast<float>(stored.at[i]);
  return values;
}

template <int kCount, class T>
AG_INLINE Floats<kCount> load_floats(const T* from) {
  return as_floats(load_pack<kCount>(from));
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
