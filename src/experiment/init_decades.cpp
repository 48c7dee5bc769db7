#include "experiment/init_decades.h"

#include "base/parallel.h"
#include "base/random.h"
#include "experiment/init_sample.h"

namespace ag {
namespace {

// For each channel, its values at some voxels that are drawn at random.
using ChannelDraws = std::vector<std::vector<double>>;

ChannelDraws draw_targets(std::span<const Volume> parts, const DataConfig& data) {
  constexpr int64_t kDraws = 1 << 16;
  int64_t voxels = 0;
  for (const Volume& part : parts) voxels += part.voxels();
  const int64_t stride = voxels / kDraws + 1;
  std::vector<ChannelDraws> of_parts(parts.size());
  parallel_for(std::ssize(parts), [&](int64_t i) {
    Random random{static_cast<uint64_t>(i)};
    for_each_piece(parts[i], data, [&](const StoredPiece& piece) {
      of_parts[i].resize(piece.channels);
      for (int64_t start = 0; start < piece.block.voxels(); start += stride) {
        const int64_t voxel = start + random.below(stride);
        for (int c = 0; c < piece.channels && voxel < piece.block.voxels(); ++c) {
          if (const double value = piece.target[voxel * piece.channels + c]; std::isfinite(value))
            of_parts[i][c].push_back(value);
        }
      }
    });
  });
  ChannelDraws all;
  for (const ChannelDraws& part : of_parts) {
    all.resize(std::max(all.size(), part.size()));
    for (size_t c = 0; c < part.size(); ++c) all[c].insert(all[c].end(), part[c].begin(), part[c].end());
  }
  return all;
}

std::optional<DecadeSpan> span_of_channel(std::vector<double>& values) {
  constexpr double kTwoDecades = 100;
  constexpr double kLongTail = 8;  // a log-normal quantity that spans two decades has 10
  constexpr double kVanishing = 1e12;
  if (values.empty()) return {};
  std::ranges::sort(values);
  const auto at = [&](size_t percent) { return values[(values.size() - 1) * percent / 100]; };
  // A field that falls to zero at a boundary has small values too, but they are few, and it has no long upper
  // tail. In the far field of a plume, the logarithm would stress what is nothing for any purpose.
  const bool spans =
      (at(99) >= kTwoDecades * at(1) && at(99) >= kLongTail * at(50)) || at(80) >= kTwoDecades * at(20);
  return spans && at(99) <= kVanishing * at(1) ? std::optional(DecadeSpan{at(1), at(99)}) : std::nullopt;
}

}  // namespace

std::optional<DecadeSpan> span_of_decades(std::span<const Volume> volumes, const DataConfig& data,
                                          int64_t most_voxels) {
  ChannelDraws channels = draw_targets(parts_within(volumes, most_voxels), data);
  std::vector<DecadeSpan> spans;
  for (std::vector<double>& values : channels) {
    if (const std::optional<DecadeSpan> span = span_of_channel(values)) spans.push_back(*span);
  }
  if (spans.empty() || 2 * spans.size() < channels.size()) return {};
  return std::ranges::max(spans, {}, [](const DecadeSpan& span) { return span.high / span.low; });
}

}  // namespace ag
