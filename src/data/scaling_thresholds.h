// The numbers by which a volume's own scaling is found. src/export writes the same rules in ONNX's operators,
// so a change to a rule that uses one of these must be made there too.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/math/random.h"

namespace ag {

inline constexpr std::array<double, 2> kScalingPercentiles{1, 99};

// The size of a sample. A few thousand values give a deviation to about 1%. The most bounds the memory, for
// any number of channels.
inline constexpr int64_t kVoxelsPerSampled = 32;
inline constexpr int64_t kLeastUsualSample = 2048;
inline constexpr int64_t kMostUsualSample = 32768;
inline constexpr int64_t kDenserSample = 32;  // times as many, if the first had too few that are no padding
inline constexpr int64_t kEnoughSampled = 256;
constexpr int64_t most_sampled(int channels) { return channels < 512 ? (1 << 17) / channels : 256; }

// How far into its stretch of the volume a sampled voxel lies. They are scattered, so that no pattern in the
// data keeps step with the sample.
constexpr float sampled_share(int64_t stretch) {
  return static_cast<float>(math::derive_key(0, stretch) >> 40U) * 0x1p-24F;
}

// Outliers may be up to this share of each end, and a value that fills more than this may be padding.
inline constexpr double kTailShare = 0.02;
inline constexpr size_t kLeastContinuousValues = 8;
inline constexpr double kSpikeRatio = 4;  // of padding's count or distance, to that of the values beside it
inline constexpr int kBorderCorners = 4;  // that padding fills, if it frames the volume
inline constexpr double kTwoValued = 1 - 1e-6;  // of the largest variance that a mean and a range allow

// Gaps that part some values from the rest, in widths of the rest.
inline constexpr double kDiscreteGap = 8;  // among a handful of values
inline constexpr double kVastGap = 32;     // of strays, from the middle half
inline constexpr double kWideGap = 4;      // of outliers, from a heavy tail

// The median size of the difference of two normal draws, in their deviations.
inline constexpr double kMedianDifference = 0.9539;

// Two contrasts within this factor are alike, and one below it is that of noise alone.
inline constexpr double kLikeContrast = 1.5;

// Histograms whose mismatch is below this are alike.
inline constexpr double kLikeHistogram = 0.2;
inline constexpr size_t kQuantilesPerBin = 4;
inline constexpr float kBinRounding = 1e-3F;  // keeps equal values on one side of an edge

inline constexpr double kFarGain = 4;         // of a volume that is plainly on another scale
inline constexpr double kNearKnown = 20;      // a median may lie 1 over this of the training range outside it
inline constexpr float kStandsOut = 3;        // deviations from the mean
inline constexpr double kHardlyPadded = 0.1;  // of the training volumes

// A real peak is at most this many times as high as its neighbour, or as what it causes.
inline constexpr double kMostSharpness = 8;

// One value that repeats so many widths out is a fill value, or that of a saturated detector.
inline constexpr double kFillWidths = 32;
inline constexpr double kMostTailRoom = 1e6;

}  // namespace ag
