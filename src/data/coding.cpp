#include "data/coding.h"

#include "base/error.h"

namespace ag {
namespace {

template <class T>
void take_logarithm(T& value, const std::string& place) {
  if (value <= 0) {
    refuse(
        R"({}: it holds {:g}, but data.target_transform = "log" needs values over 0; if that marks missing values, set data.mask)",
        place, value);
  }
  value = std::log(value);
}

}  // namespace

Coding::Coding(const Config& config, std::span<const InputChannel> inputs, int outputs,
               std::span<const double> means)
    : inputs_(inputs),
      takes_logarithm_(config.data.takes_logarithm()),
      differences_(config.data.differences.value_or(false) && !inputs.empty()),
      exponentiates_(config.train.loss == LossKind::poisson && !means.empty()),
      means_(means),
      bases_(outputs, InputChannel::kNone),
      non_negative_(outputs) {
  for (int c = 0; differences_ && c < std::ssize(inputs); ++c) {
    const auto [lag, present, output] = inputs[c];
    if (lag == 0 && output != InputChannel::kNone && output < outputs) bases_[output] = c;
  }
  for (const int channel : config.non_negative.value_or(std::vector<int>())) {
    if (channel < outputs) non_negative_[channel] = 1;
  }
}

bool has_state(std::span<const InputChannel> inputs) {
  return std::ranges::any_of(inputs,
                             [](const InputChannel& one) { return one.output != InputChannel::kNone; });
}

bool Coding::has_bases() const {
  return std::ranges::count(bases_, InputChannel::kNone) < std::ssize(bases_);
}

bool Coding::changes_input() const {
  const auto lags = [](const InputChannel& one) { return one.present != InputChannel::kNone; };
  return (takes_logarithm_ && has_state(inputs_)) || (differences_ && std::ranges::any_of(inputs_, lags));
}

bool Coding::changes_predictions() const {
  return changes_target() || exponentiates_ || std::ranges::count(non_negative_, 1) > 0;
}

template <class T>
void Coding::encode_input(std::span<T> values, int pitch, const std::vector<uint8_t>& mask,
                          const std::string& place) const {
  const size_t voxels = values.size() / pitch;
  for (size_t c = 0; takes_logarithm_ && c < inputs_.size(); ++c) {
    for (size_t v = 0; inputs_[c].output != InputChannel::kNone && v < voxels; ++v) {
      if (mask.empty() || mask[v] != 0) take_logarithm(values[v * pitch + c], place);
    }
  }
  for (int c = 0; c < std::ssize(inputs_); ++c) {
    const int present = subtrahend_of(c);
    for (size_t v = 0; present != InputChannel::kNone && v < voxels; ++v)
      values[v * pitch + c] -= values[v * pitch + present];
  }
}

template <class T>
void Coding::encode_target(std::span<T> values, int pitch, const Channels& encoded_input,
                           const std::string& place) const {
  const int64_t voxels = std::ssize(values) / pitch;
  for (int c = 0; c < std::ssize(bases_); ++c) {
    for (int64_t v = 0; v < voxels; ++v) {
      T& value = values[v * pitch + c];
      if (takes_logarithm_) take_logarithm(value, place);
      if (bases_[c] != InputChannel::kNone) value = static_cast<T>(value - encoded_input.value(v, bases_[c]));
    }
  }
}

template void Coding::encode_input(std::span<float>, int, const std::vector<uint8_t>&,
                                   const std::string&) const;
template void Coding::encode_input(std::span<double>, int, const std::vector<uint8_t>&,
                                   const std::string&) const;
template void Coding::encode_target(std::span<float>, int, const Channels&, const std::string&) const;
template void Coding::encode_target(std::span<double>, int, const Channels&, const std::string&) const;

}  // namespace ag
