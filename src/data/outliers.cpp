#include "data/outliers.h"

#include "base/parallel.h"
#include "data/scaling_thresholds.h"
#include "data/tiles.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

// How many times as wide as its bulk the whole range is.
double tail_length(const Moments& all, const Distribution& volume) {
  const double bulk = range_of(volume.bulk).width();
  return bulk > 0 ? range_of(all).width() / bulk : 1;
}

bool is_padding_value(double value, const Distribution& volume) {
  return std::ranges::count(volume.padding, value, &Padding::value) > 0;
}

bool is_outlier(double value, const Distribution& volume) {
  return (value < volume.connected.low || value > volume.connected.high) && !is_padding_value(value, volume);
}

struct OutlierTally {
  OutlierTally& operator+=(const OutlierTally& other) {
    events.include(other.events);
    lead += other.lead;
    return *this;
  }

  Range events;
  int64_t lead = 0;  // of the outliers that have a like neighbour, over the lone ones
};

OutlierTally tally_of(const Block& block, const Channels& channels, int channel, const Extent& at,
                      const Distribution& volume) {
  const auto index = [&](const Extent& place) {
    return math::flat_index(block.extent, place[0], place[1], place[2]);
  };
  const double value = channels.value(index(at), channel);
  const Box around = grown({at, {1, 1, 1}}, 1, block.extent);
  const Partition neighbours{around.extent, {1, 1, 1}};
  OutlierTally tally{.lead = -1};
  for (int64_t i = 0; i < neighbours.count(); ++i) {
    const int64_t v = index(moved(neighbours.at(i), around.origin).origin);
    const double other = channels.value(v, channel);
    if (v == index(at) || !block.exists(v) || is_padding_value(other, volume)) continue;
    if (other == value && widths_away(value, volume) > kFillWidths) return {};
    if (kMostSharpness * std::abs(other - volume.bulk.mean) >= std::abs(value - volume.bulk.mean))
      tally = {{value, value}, 1};
  }
  return tally;
}

}  // namespace

std::vector<Range> coherent_ranges(const Volume& volume, Channels Block::*channels,
                                   std::span<const Distribution> distributions) {
  const Parts parts = channels == &Block::input ? Parts::input : Parts::target;
  const Pieces pieces(volume);
  std::vector<std::vector<OutlierTally>> groups(pieces.groups(),
                                                std::vector<OutlierTally>(distributions.size()));
  parallel_for(pieces.groups(), [&](int64_t group) {
    pieces.read_existing(group, parts, [&](const Box& /*piece*/, const Box& box, const Block& block) {
      // With a margin, so that it does not matter where pieces meet. Most pieces never need it.
      const Box outer = grown(box, 1, volume.extent);
      std::optional<Block> wider;
      for (int64_t v = 0; v < block.voxels(); ++v) {
        for (int c = 0; c < std::ssize(distributions) && block.exists(v); ++c) {
          if (!is_outlier((block.*channels).value(v, c), distributions[c])) continue;
          if (!wider) volume.read(outer, parts, wider.emplace(), Precision::full);
          const Box voxel = moved(Partition{box.extent, {1, 1, 1}}.at(v), within(box, outer).origin);
          groups[group][c] += tally_of(*wider, (*wider).*channels, c, voxel.origin, distributions[c]);
        }
      }
    });
  });
  std::vector<OutlierTally> tallies(distributions.size());
  for (const std::vector<OutlierTally>& group : groups) add_each(tallies, group);
  std::vector<Range> ranges;
  for (size_t c = 0; c < tallies.size(); ++c) {
    ranges.push_back(range_of(distributions[c].connected));
    // Among many hot voxels, a few are neighbours by chance.
    if (tallies[c].lead > 0) ranges.back().include(tallies[c].events);
  }
  return ranges;
}

double widths_away(double value, const Distribution& volume) {
  return std::max({volume.bulk.low - value, value - volume.bulk.high, 0.0}) / range_of(volume.bulk).width();
}

bool has_such_extremes(std::span<const Moments> others, std::span<const Distribution> other_distributions,
                       const Moments& channel, const Distribution& distribution) {
  for (size_t c = 0; c < others.size(); ++c) {
    if (kMostSharpness * tail_length(others[c], other_distributions[c]) >= tail_length(channel, distribution))
      return true;
  }
  return false;
}

bool peaks_at(std::span<const Extremes> others, const Extremes::Voxel& voxel) {
  const auto is_beside = [&](const Extremes::Voxel& peak) {
    return std::isfinite(peak.value) && std::ranges::equal(peak.position, voxel.position,
                                                           [](int a, int b) { return std::abs(a - b) <= 1; });
  };
  return std::ranges::any_of(
      others, [&](const Extremes& other) { return is_beside(other.low) || is_beside(other.high); });
}

bool has_outliers(const Moments& all, const Distribution& volume) {
  return all.low < volume.connected.low || all.high > volume.connected.high;
}

Range room_for_tails(const Distribution& volume, const Range& values) {
  const double centre = volume.bulk.mean;
  const auto bound = [&](double fence, double extreme) {
    const double multiple = fence == centre ? 0 : (extreme - centre) / (fence - centre);
    return multiple > 1 ? centre + std::min(multiple, kMostTailRoom) * (extreme - centre) : fence;
  };
  return {bound(volume.fences.low, values.low), bound(volume.fences.high, values.high)};
}

}  // namespace ag
