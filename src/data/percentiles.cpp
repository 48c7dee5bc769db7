#include "data/percentiles.h"

#include <mutex>

#include "base/parallel.h"
#include "base/statistics.h"

namespace ag {
namespace {

constexpr unsigned kDigitBits = 11;

template <class T>
using Key = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;

template <class T>
constexpr Key<T> kSignBit = Key<T>{1} << (8 * sizeof(T) - 1);

// Orders as the floats do.
template <class T>
Key<T> key_of(T value) {
  const auto bits = std::bit_cast<Key<T>>(value);
  return (bits & kSignBit<T>) != 0 ? ~bits : bits | kSignBit<T>;
}

template <class T>
T value_of(Key<T> key) {
  return std::bit_cast<T>((key & kSignBit<T>) != 0 ? key ^ kSignBit<T> : ~key);
}

// The search for the value of one rank.
struct Search {
  int64_t rank = 0;     // among the keys that start with the prefix
  uint64_t prefix = 0;  // the digits found so far
  std::vector<int64_t> counts;
};

template <class T>
void count_digits(const Block& block, const std::vector<T>& values, int channel, uint64_t prefix,
                  unsigned shift, std::vector<int64_t>& counts) {
  counts.assign(size_t{1} << kDigitBits, 0);
  for (int64_t v = 0; v < block.voxels(); ++v) {
    const uint64_t digits = key_of(values[v * block.input.pitch + channel]) >> shift;
    if (digits >> kDigitBits == prefix && block.exists(v)) ++counts[digits % counts.size()];
  }
}

template <class T>
std::vector<std::array<double, 2>> percentiles_as(const Volume& volume,
                                                  const std::array<double, 2>& percents) {
  constexpr int kRanks = 4;  // those on either side of each percentile
  const auto voxels = static_cast<int64_t>(volume.survey.input.front().count);
  const std::array places{PercentilePlace(voxels, percents[0]), PercentilePlace(voxels, percents[1])};
  std::vector<Search> searches;
  for (size_t c = 0; c < volume.survey.input.size(); ++c) {
    for (const PercentilePlace& place : places)
      searches.insert(searches.end(), {{place.below}, {place.above}});
  }

  const Pieces pieces(volume, std::is_same_v<T, float> ? Precision::float32 : Precision::full);
  std::mutex mutex;
  for (unsigned digits = 8 * sizeof(T) / kDigitBits + 1; digits-- > 0;) {
    const unsigned shift = digits * kDigitBits;
    parallel_for(pieces.groups(), [&](int64_t group) {
      pieces.read(group, Parts::input, [&](const Box& /*box*/, const Block& block) {
        std::vector<int64_t> counts;
        for (int i = 0; i < std::ssize(searches); ++i) {
          if (i % kRanks == 0 || searches[i].prefix != searches[i - 1].prefix) {
            block.input.visit([&](const auto& values) {
              count_digits(block, values, i / kRanks, searches[i].prefix, shift, counts);
            });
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
        places[i / 2 % 2].between(value_of<T>(searches[i].prefix), value_of<T>(searches[i + 1].prefix));
  }
  return percentiles;
}

}  // namespace

std::vector<std::array<double, 2>> input_percentiles(const Volume& volume,
                                                     const std::array<double, 2>& percents,
                                                     Precision precision) {
  return precision == Precision::full ? percentiles_as<double>(volume, percents)
                                      : percentiles_as<float>(volume, percents);
}

}  // namespace ag
