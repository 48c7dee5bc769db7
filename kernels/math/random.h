// Counter-based random numbers: a draw depends on its key and position, never on who asked first.
#pragma once

#include "kernels/api/types.h"

namespace ag::math {

// A new key from a key and a counter, by the SplitMix64 finaliser.
AG_INLINE constexpr uint64_t derive_key(uint64_t key, uint64_t counter) {
  uint64_t bits = key + (counter + 1) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31U);
}

}  // namespace ag::math
