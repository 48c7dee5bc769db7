// Whether volumes share a scale of intensity, and how one that does not is brought to that of the others.
#pragma once

#include "data/distribution.h"

namespace ag {

// Takes a volume's values to the training set's units: (value - from) / gain + to. The default changes
// nothing.
struct Alignment {
  double operator()(double value) const { return (value - from) / gain + to; }
  Range operator()(const Range& range) const { return {(*this)(range.low), (*this)(range.high)}; }
  Moments operator()(const Moments& moments) const {
    return {moments.count, (*this)(moments.mean), moments.squares / gain / gain, (*this)(moments.low),
            (*this)(moments.high)};
  }

  double from = 0;
  double to = 0;
  double gain = 1;
};

// Model files store these numbers.
enum class Sharing : int64_t {
  always,       // a value means the same in every volume
  where_alike,  // the same, but a volume that is plainly on another scale is aligned
  never,        // every volume is aligned
};

// One input channel of the typical training volume.
struct Reference {
  // From the medians over the volumes. It leaves `sharing` to the caller.
  explicit Reference(std::span<const Distribution* const> volumes);
  Reference() = default;

  // Whether the volumes' histograms agree clearly better once each is aligned.
  bool needs_alignment(std::span<const Distribution* const> volumes) const;

  // Whether aligning the volumes would hide what tells the classes apart.
  bool alignment_hides_classes(std::span<const Distribution* const> volumes) const;

  // `known` is the range of the training values.
  bool is_on_another_scale(const Distribution& volume, const Range& known) const;

  Alignment alignment_of(const Distribution& volume) const;

  // Whether the model has hardly seen padding at the end of the values where this lies.
  bool is_unfamiliar(const Padding& padding, const Distribution& volume) const;

  Sharing sharing = Sharing::always;
  double centre = 0;  // the bulk's mean and deviation; or, for a discrete channel, its lowest value and width
  double spread = 0;  // 0 if every volume is constant
  double width = 0;
  double noise = 0;
  double contrast = 0;      // 0 for a discrete channel
  double background = 0;    // the median of the commonest class or, to regress, of all values
  double padded_below = 0;  // the share of the volumes that have padding at that end
  double padded_above = 0;
  Quantiles stored{};   // of all volumes together, in spreads from the centre
  Quantiles aligned{};  // the same after aligning each

 private:
  std::pair<double, double> centre_and_spread(const Distribution& volume) const;
  Alignment matching(const Distribution& volume) const;
  Quantiles quantiles_after(const Alignment& alignment, const Distribution& volume) const;
  double stored_mismatch(const Distribution& volume) const;
  double aligned_mismatch(const Distribution& volume) const;
};

}  // namespace ag
