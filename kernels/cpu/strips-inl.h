// How a matrix of (panel columns, channels) lies in vectors: the packed weights, and their gradient's sums.
//
// Lanes run along the channels, in strips of two vectors. A narrower strip would waste lanes or loads, so
// there each channel takes `fold` neighbouring lanes, which hold consecutive columns: two lanes for a strip
// of one vector, four for half of one, and a whole vector for anything less.
#if defined(AG_CPU_STRIPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_STRIPS_INL_H
#undef AG_CPU_STRIPS_INL_H
#else
#define AG_CPU_STRIPS_INL_H
#endif

#include <cstring>

#include "kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

inline constexpr int kStrip = 2 * kLanes;
inline constexpr int kLeastTiled = kLanes / 2;

constexpr int fold_for(int width) { return width < kLeastTiled ? kLanes : kStrip / width; }

// The first of a channel's lanes. With two or four, the even channels are in one vector and the odd ones in
// the other, so that adding up their lanes takes only the cheap shuffles within 128 bits.
constexpr int first_lane(int width, int channel) {
  const int fold = fold_for(width);
  return fold == 1 || fold == kLanes ? channel * fold : channel % 2 * kLanes + channel / 2 * fold;
}

// kFold consecutive lanes, repeated across a vector.
template <int kFold>
AG_INLINE Vector repeat(const void* lanes) {
  if constexpr (kFold == kLanes) return hn::Load(Floats(), static_cast<const float*>(lanes));
  if constexpr (kFold == 4) return hn::LoadDup128(Floats(), static_cast<const float*>(lanes));
  std::conditional_t<kFold == 1, float, double> group = 0;
  std::memcpy(&group, lanes, sizeof group);
  return hn::BitCast(Floats(), hn::Set(hn::Repartition<decltype(group), Floats>(), group));
}

// Strip after strip, and within one, `fold` columns after another.
class Strips {
 public:
  Strips(int columns, int channels)
      : columns_(columns),
        channels_(channels),
        pitch_(pitch_of(channels)),
        end_(std::min(pitch_, round_up(channels, kChannelBlock / 2))) {}

  int channels() const { return channels_; }
  int pitch() const { return pitch_; }
  int floats() const { return columns_ * pitch_; }

  // The strips leave out the padding channels from here on.
  int end() const { return end_; }
  int count() const { return end_ / kStrip + std::popcount(static_cast<unsigned>(end_ % kStrip)); }
  bool is_tiled() const { return end_ >= kLeastTiled; }
  int largest_fold() const { return fold_for(std::min(kStrip, end_ & -end_)); }

  // Of the strip that starts at this channel.
  int width_at(int strip) const {
    return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(kStrip, end_ - strip))));
  }
  int offset_of(int strip) const { return strip * columns_; }

 private:
  int columns_;
  int channels_;
  int pitch_;
  int end_;
};

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
