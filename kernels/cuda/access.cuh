// How device code reaches memory: shared memory, and runs of a tensor's elements in either precision.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <type_traits>

#include "kernels/api/types.h"

#define AG_DEVICE __device__ __forceinline__

namespace ag::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

extern __shared__ __align__(128) unsigned char dynamic_shared[];

template <class T>
AG_DEVICE T* shared_memory(unsigned offset = 0) {
  return reinterpret_cast<T*>(dynamic_shared + offset);
}

AG_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
AG_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % kWarp); }
AG_DEVICE int warp_index() { return static_cast<int>(threadIdx.x / kWarp); }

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
template <int kCount>
using Words = Pack<uint32_t, kCount>;

// Calls body(a std::integral_constant that is `count`, or kMost if that is less). Both are powers of two
// where `count` is the smaller.
template <int kMost, class Body>
AG_INLINE void with_count(int count, const Body& body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_count<kMost / 2>(count, body);
  }
  body(std::integral_constant<int, kMost>());
}

// Elements as they were loaded. A thread first waits for a load where it converts it, so loads that should
// overlap are kept like this. In whole words, since nvcc would at once unpack narrower values.
template <class T, int kCount>
class Loaded {
 public:
  Loaded() = default;
  AG_INLINE explicit Loaded(const T* from) : Loaded(from, std::integral_constant<int, kCount>()) {}

  // Reads only the first kPart elements. The others are zero.
  template <int kPart>
  AG_INLINE Loaded(const T* from, std::integral_constant<int, kPart> /*part*/) {
    constexpr int kWords = kPart * sizeof(T) / 4;
    if constexpr (kWords == 0) {
      words_.at[0] = *reinterpret_cast<const uint16_t*>(from);
    } else {
      const Words<kWords> words = *reinterpret_cast<const Words<kWords>*>(from);
#pragma unroll
      for (int i = 0; i < kWords; ++i) words_.at[i] = words.at[i];
    }
  }

  AG_INLINE Floats<kCount> floats() const {
    Floats<kCount> values;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const uint32_t word = words_.at[i * sizeof(T) / 4];
      values.at[i] = std::bit_cast<float>(sizeof(T) == 4 ? word
                                          : i % 2 == 0   ? word << 16U
                                                         : word & 0xFFFF0000U);
    }
    return values;
  }

 private:
  Words<(kCount * sizeof(T) + 3) / 4> words_ = {};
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

// Calls body(a value of the element's type).
template <class Body>
AG_INLINE auto with_element(Element element, const Body& body) {
  return element == Element::fp32 ? body(float()) : body(__nv_bfloat16());
}

template <int kCount>
AG_INLINE Floats<kCount> load_floats(const Tensor& tensor, int64_t index) {
  return with_element(tensor.element, [&]<class T>(T /*element*/) {
    return load_floats<kCount>(static_cast<const T*>(tensor.data) + index);
  });
}

template <int kCount>
AG_INLINE void store_floats(const Tensor& tensor, int64_t index, const Floats<kCount>& values) {
  with_element(tensor.element,
               [&]<class T>(T /*element*/) { store_floats(static_cast<T*>(tensor.data) + index, values); });
}

template <int kCount>
AG_INLINE void add_scaled(Floats<kCount>& sums, float factor, const Floats<kCount>& values) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) sums.at[i] += factor * values.at[i];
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
