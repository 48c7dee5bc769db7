// The largest inputs that the program accepts. docs/data.md lists them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ag {

inline constexpr int kMostChannels = 4096;
inline constexpr int kMostClasses = 1024;
// More labels than this are usually instance ids or intensities, so they must be listed or
// shown to be classes.
inline constexpr size_t kMostUnlistedClasses = 20;
inline constexpr int kMostThreads = 1024;
inline constexpr int kMostLayers = 1024;
inline constexpr int kMostDilation = 65536;
inline constexpr int kLongestRollout = 100000;
inline constexpr int kLongestAxis = 1 << 30;
inline constexpr int64_t kMostVoxels = int64_t{1} << 40U;
inline constexpr int64_t kMostParameters = int64_t{1} << 28U;
inline constexpr int kMostSecondsToOpen = 60;  // of computing, for one file of a batch
inline constexpr int64_t kLargestConfigBytes = 16 << 20;
inline constexpr int kMostConfigKeys = 10000;
inline constexpr int kDeepestConfig = 32;  // the parts of a key, and the brackets around it

// Whether a grid may have these lengths along its axes.
constexpr bool is_within_limits(const std::array<int, 3>& extent) {
  for (const int length : extent) {
    if (length < 1 || length > kLongestAxis) return false;
  }
  return int64_t{extent[0]} * extent[1] <= kMostVoxels / extent[2];
}

}  // namespace ag
