#include "data/percentiles.h"

#include <mutex>

#include "base/parallel.h"
#include "base/statistics.h"

namespace ag {
namespace {

constexpr unsigned kDigitBits = 11;
constexpr uint32_t kSignBit = 1U << 31U;

// Orders as the floats do.
uint32_t key_of(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

float value_of(uint32_t key) { return std::bit_cast<float>((key & kSignBit) != 0 ? key ^ kSignBit : ~key); }

// The search for the value of one rank.
struct Search {
  int64_t rank = 0;     // among the keys that start with the prefix
  uint64_t prefix = 0;  // the digits found so far
  std::vector<int64_t> counts;
};

void count_digits(const Block& block, int channel, uint64_t prefix, unsigned shift,
                  std::vector<int64_t>& counts) {
  counts.assign(size_t{1} << kDigitBits, 0);
  for (int64_t v = 0; v < block.voxels(); ++v) {
    const uint64_t digits = key_of(block.input.at(v)[channel]) >> shift;
    if (digits >> kDigitBits == prefix && block.exists(v)) ++counts[digits % counts.size()];
  }
}

}  // namespace

std::vector<std::array<double, 2>> input_percentiles(const Volume& volume,
                                                     const std::array<double, 2>& percents) {
  constexpr int kRanks = 4;  // those on either side of each percentile
  const auto voxels = static_cast<int64_t>(volume.survey.input.front().count);
  const std::array places{PercentilePlace(voxels, percents[0]), PercentilePlace(voxels, percents[1])};
  std::vector<Search> searches;
  for (size_t c = 0; c < volume.survey.input.size(); ++c) {
    for (const PercentilePlace& place : places)
      searches.insert(searches.end(), {{place.below}, {place.above}});
  }

  const Pieces pieces(volume);
  std::mutex mutex;
  for (const unsigned shift : {2 * kDigitBits, kDigitBits, 0U}) {
    parallel_for(pieces.groups(), [&](int64_t group) {
      pieces.read(group, Parts::input, [&](const Box& /*box*/, const Block& block) {
        std::vector<int64_t> counts;
        for (int i = 0; i < std::ssize(searches); ++i) {
          if (i % kRanks == 0 || searches[i].prefix != searches[i - 1].prefix) {
            count_digits(block, i / kRanks, searches[i].prefix, shift, counts);
          }
          const std::scoped_lock lock(mutex);
          add_each(searches[i].counts, counts);
        }
      });
    });
    for (Search& search : searches) {
      size_t digit = 0;
      while (digit + 1 < search.counts.size() && search.rank >= search.counts[digit]) {
        search.rank -= search.counts[digit++];
      }
      search = {search.rank, search.prefix << kDigitBits | digit};
    }
  }

  std::vector<std::array<double, 2>> percentiles(volume.survey.input.size());
  for (size_t i = 0; i < searches.size(); i += 2) {
    percentiles[i / kRanks][i / 2 % 2] =
        places[i / 2 % 2].between(value_of(searches[i].prefix), value_of(searches[i + 1].prefix));
  }
  return percentiles;
}

}  // namespace ag
