// Between the quantities in a file and those that a network learns: logarithms, and differences in time. A
// Scaling then standardises those.
#pragma once

#include "config/config.h"
#include "data/block.h"

namespace ag {

// What one of a model's input channels has to do with time. Model files store these.
struct InputChannel {
  static constexpr int kNone = -1;

  bool operator==(const InputChannel&) const = default;

  int lag = 0;          // in time steps
  int present = kNone;  // if it lags, the channel that has the same quantity without a lag
  int output = kNone;   // the channel of the target that forecasts that quantity
};

// The inputs that are forecast are the *state*. With "log", the target and the state become logarithms. With
// data.differences, a channel that lags and a forecast both become their difference from the present.
class Coding {
 public:
  // `inputs` may be empty if none has to do with time. `means` are the target's, which only decode() needs.
  // Both must outlive this.
  Coding(const Config& config, std::span<const InputChannel> inputs, int outputs,
         std::span<const double> means = {});

  bool changes_input() const;
  bool changes_target() const { return takes_logarithm_ || has_bases(); }

  // Whether decode() does anything.
  bool changes_predictions() const;

  // The input channel that this output is the change of, or kNone.
  int base_of(int output) const { return bases_[output]; }
  bool has_bases() const;

  // The channel that is subtracted from this one, or kNone.
  int subtrahend_of(int input) const { return differences_ ? inputs_[input].present : InputChannel::kNone; }

  bool is_never_negative(int output) const {
    return takes_logarithm_ || exponentiates_ || non_negative_[output] != 0;
  }

  // `values` is (voxel, pitch). These refuse a value that has no logarithm, and blame `place`.
  template <class T>
  void encode_input(std::span<T> values, int pitch, const std::vector<uint8_t>& mask,
                    const std::string& place) const;
  template <class T>
  void encode_target(std::span<T> values, int pitch, const Channels& encoded_input,
                     const std::string& place) const;

  // `base` is the encoded input at base_of(output), or 0 if there is none.
  double undo(double encoded, double base) const {
    return takes_logarithm_ ? std::exp(encoded + base) : encoded + base;
  }

  // The same for a prediction, which may have a floor. Under the Poisson loss it is an exponential, which is
  // tangent to the encoded value at the mean.
  double decode(int output, double encoded, double base) const {
    if (exponentiates_)
      return means_[output] * std::exp(std::min<double>(encoded / means_[output] - 1, kLargestExponent));
    const double value = undo(encoded, base);
    return non_negative_[output] != 0 && value < 0 ? 0 : value;
  }

 private:
  std::span<const InputChannel> inputs_;
  bool takes_logarithm_;
  bool differences_;
  bool exponentiates_;
  std::span<const double> means_;
  std::vector<int> bases_;
  std::vector<uint8_t> non_negative_;
};

bool has_state(std::span<const InputChannel> inputs);

}  // namespace ag
