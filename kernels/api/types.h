// Plain values and views that the plan and every back end share. All of them can be copied to a device.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define AG_INLINE __host__ __device__ __forceinline__
#else
#define AG_INLINE inline __attribute__((always_inline))
#endif

namespace ag {

enum class Activation { none, relu, leaky_relu, gelu, tanh };
enum class LossKind {
  cross_entropy,
  dice,
  cross_entropy_dice,
  focal,
  bce,
  mse,
  mae,
  huber,
  relative_l2,
  poisson
};
enum class Optimizer { adamw, adam, sgd, muon };
enum class Element { fp32, bf16 };

// What the last layer's output means: one class of several, several labels at once, or values.
enum class Head { softmax, sigmoid, linear };

// All that is known of a loss outside its maths, which is in kernels/math/loss-inl.h.
struct LossTraits {
  const char* name = nullptr;  // in a config; null past the last loss
  Head head = Head::linear;
  bool takes_class_weights = false;
  bool has_dice_term = false;
};

AG_INLINE constexpr LossTraits traits_of(LossKind loss) {
  switch (loss) {
    case LossKind::cross_entropy: return {"cross_entropy", Head::softmax, true, false};
    case LossKind::dice: return {"dice", Head::softmax, false, true};
    case LossKind::cross_entropy_dice: return {"cross_entropy_dice", Head::softmax, true, true};
    case LossKind::focal: return {"focal", Head::softmax, true, false};
    case LossKind::bce: return {"bce", Head::sigmoid};
    case LossKind::mse: return {"mse", Head::linear};
    case LossKind::mae: return {"mae", Head::linear};
    case LossKind::huber: return {"huber", Head::linear};
    case LossKind::relative_l2: return {"relative_l2", Head::linear};
    case LossKind::poisson: return {"poisson", Head::linear};
  }
  return {};
}

// Under the Poisson loss, a prediction is the target's mean times the exponential of at most this.
inline constexpr float kLargestExponent = 20;

AG_INLINE constexpr Head head_of(LossKind loss) { return traits_of(loss).head; }

constexpr int target_channels(Head head, int outputs) { return head == Head::softmax ? 1 : outputs; }

template <class T>
AG_INLINE constexpr T ceil_div(T value, T step) {
  return (value + step - 1) / step;
}

template <class T>
AG_INLINE constexpr T round_up(T value, T step) {
  return ceil_div(value, step) * step;
}

// One number for each of z, y, x.
using Extent = std::array<int, 3>;

AG_INLINE constexpr int64_t voxel_count(const Extent& extent) {
  return int64_t{extent[0]} * extent[1] * extent[2];
}

// Tensors hold a whole number of chunks, so that kernels need no remainder loops.
inline constexpr int kChunk = 48;
inline constexpr int kChannelBlock = 16;

// A voxel's index within one grid fits 32 bits. Element offsets, and indices into whole volumes, take 64.
inline constexpr int64_t kMostGridVoxels = int64_t{1} << 30U;

AG_INLINE constexpr int64_t padded_count(int64_t voxels) { return round_up(voxels, int64_t{kChunk}); }

// Elements from one voxel to the next. A voxel either divides a vector or fills whole vectors.
constexpr int pitch_of(int channels) {
  return channels < kChannelBlock ? static_cast<int>(std::bit_ceil(static_cast<unsigned>(channels)))
                                  : round_up(channels, kChannelBlock);
}

// Channels last, x fastest among the axes. Padding channels are zero, and padding voxels are finite.
struct Tensor {
  void* data = nullptr;
  int channels = 0;
  int pitch = 0;
  Element element = Element::fp32;

  AG_INLINE explicit operator bool() const { return data != nullptr; }
  AG_INLINE float* floats() const { return static_cast<float*>(data); }
  AG_INLINE size_t voxel_bytes() const {
    return static_cast<size_t>(pitch) * (element == Element::fp32 ? 4 : 2);
  }
};

struct Box {
  Extent origin{};
  Extent extent{};
};

// Operations point at their grid and read it when they run, so one plan serves every shape that fits it.
struct Grid {
  Extent extent{};
  std::array<bool, 3> periodic{};
  bool masked = false;
  Extent origin{};  // within the sample's whole grid of the same level
  Box counted;      // within this grid: the coarsest cells whose results count
  int batch = 1;    // samples of one extent that are stacked along z. No tap or cell spans two of them

  // Of one sample of the batch.
  AG_INLINE int length(int axis) const { return axis == 0 && batch > 1 ? extent[0] / batch : extent[axis]; }
  AG_INLINE int64_t voxels() const { return voxel_count(extent); }
  AG_INLINE int64_t padded_voxels() const { return padded_count(voxels()); }
};

// A whole volume in a back end's memory. Input and target are laid out as tensors, without padding voxels.
struct VolumeView {
  const float* input = nullptr;   // zero outside the mask
  const float* target = nullptr;  // class indices or values, NaN where not counted
  const uint8_t* mask = nullptr;
  Extent extent{};
};

inline constexpr int kKnots = 4;

// Takes a position in the grid to a point in a box of the volume, which starts at the sample's origin.
struct Warp {
  Extent source{};  // the box's extent
  std::array<std::array<float, 3>, 3> matrix{};
  std::array<float, 3> shift{};
  bool interpolates = false;  // else every point is a voxel
  bool bends = false;
  std::array<std::array<float, 3>, size_t{kKnots} * kKnots * kKnots> knots{};  // further shifts
};

// In the order in which they apply.
struct Intensity {
  float blur = 0;   // the share that each neighbour gets
  float gamma = 1;  // within the volume's range of values
  float low = 0;
  float span = 1;
  float gain = 1;
  float offset = 0;
  float noise = 0;        // standard deviation
  int kept_channels = 0;  // the last ones, which hold parameters and stay as they are
};

inline constexpr int kMostLevels = 8;

// Each level's whole grid, and then the parts of those that a trimmed plan computes on.
inline constexpr int kMostGrids = 3 * kMostLevels;

// All that differs between two runs of a plan.
struct Sample {
  AG_INLINE const Grid& grid() const { return grids[0]; }

  VolumeView volume;
  Extent origin{};  // of the grid within the volume
  std::array<Grid, kMostGrids> grids{};
  Box counted;  // the part of the grid whose results count
  uint64_t random_key = 0;
  bool opens_batch = true;
  Intensity intensity;
  Warp warp;
};

}  // namespace ag
