#include "export/normalization.h"

#include "data/scaling_thresholds.h"
#include "export/robust.h"

namespace ag::exported {
namespace {

// get(c) for each channel, in a shape that lines up with a batch.
Value for_channels(Builder& builder, size_t channels, const std::function<double(size_t)>& get) {
  std::vector<float> values(channels);
  for (size_t c = 0; c < channels; ++c) values[c] = static_cast<float>(get(c));
  return builder.floats(values, {std::ssize(values), 1, 1, 1});
}

// In float32, which every runtime has. What that rounds off a large offset is added back after scaling.
Value scaled_alike(const Scaling& scaling, const Value& input) {
  const auto table = [&](const auto& get) { return for_channels(*input.builder, scaling.scale.size(), get); };
  const auto rounded = [&](size_t c) { return static_cast<float>(scaling.offset[c]); };
  return (input - table(rounded)) / table([&](size_t c) { return scaling.scale[c]; }) +
         table([&](size_t c) { return scaling.apply(static_cast<int>(c), rounded(c)); });
}

// As Scaling::add_channel() has it.
Value scaled_by(const Value& values, const Value& centre, const Value& spread) {
  return (values - centre) / where(spread > 1e-15 * each("Abs", centre), spread, 1);
}

Value standardised(const Channel& channel) {
  return scaled_by(channel.values, channel.all.mean, channel.all.deviation);
}

// As PercentilePlace has it. Only the values from the nearer end on are sorted.
Value percentile(const Value& values, double percent) {
  const Value last = length(values) - 1;
  const Value position = std::min(percent, 100 - percent) / 100 * last;
  const Value below = cast(position, Type::int64);
  const Value ranked = (percent < 50 ? smallest : largest)(values, min(below + 1, last) + 1);
  return ranked[below] + (ranked[-1] - ranked[below]) * (position - below);
}

Value scaled_by_percentiles(const Channel& channel) {
  const Value present = keep(channel.values, is_number(channel.values));
  const Value values = slice(join({present, 0}), 0, max(length(present), 1));
  const Value low = percentile(values, kScalingPercentiles[0]);
  const Value high = percentile(values, kScalingPercentiles[1]);
  return scaled_by(channel.values, low, where(high > low, high - low, channel.all.range.width()));
}

// One volume of a batch. Its rows are its channels in float32, with NaN outside the mask.
class OneVolume {
 public:
  OneVolume(Value rows, Value extent, int channels)
      : builder_(*rows.builder), rows_(std::move(rows)), extent_(std::move(extent)), channels_(channels) {}

  Value scaled(const Normalization& normalization) const {
    if (normalization.mode == Normalize::robust) return scaled_robustly(normalization.robust);
    if (normalization.mode == Normalize::peak) return scaled_by_peak();
    const auto scale = normalization.mode == Normalize::volume ? standardised : scaled_by_percentiles;
    const auto scale_one = [&](const Value& c) { return Values{cast(scale(channel(c)), Type::float32)}; };
    return builder_.stack(channels_, scale_one).front();
  }

 private:
  Channel channel(const Value& number) const {
    const Value values = cast(rows_[number], Type::float64);
    return {values, extent_, moments_of(keep(values, is_number(values)))};
  }

  Value scaled_by_peak() const {
    const Value values = cast(rows_, Type::float64);
    const Value squares = reduce("ReduceSum", values * values, 0);
    const Value peak = each("Sqrt", max(highest(keep(squares, is_number(squares))), 0));
    return cast(values / where(peak > 0, peak, 1), Type::float32);
  }

  // As survey_of() does, it starts again with a denser sample if any channel's was too thin.
  Value scaled_robustly(const RobustScaling& robust) const {
    const int64_t most = most_sampled(channels_);
    std::vector<float> shares(most);
    for (int64_t i = 0; i < most; ++i) shares[i] = sampled_share(i);
    const Value voxels = length(rows_, 1);
    const Value usual =
        min(max(voxels / kVoxelsPerSampled, kLeastUsualSample), std::min(kMostUsualSample, most));
    const Value sizes = join({usual, min(kDenserSample * usual, most)});
    const Value strides = (voxels + sizes - 1) / sizes;
    const auto attempt = [&](const Value& round, const Values& /*earlier*/) -> Values {
      const Values results = builder_.stack(channels_, [&](const Value& c) -> Values {
        const Channel one = channel(c);
        const Distribution volume = distribution_of(one, strides[round], builder_.floats(shares, {most}));
        return {cast(robustly_scaled(robust, c, one, volume), Type::float32), volume.is_undersampled};
      });
      return {results[0], any(results[1]) && strides[1] < strides[0]};
    };
    return builder_.repeat(2, {rows_}, attempt).front();
  }

  Builder& builder_;
  Value rows_;
  Value extent_;
  int channels_;
};

}  // namespace

Value normalized(const Normalization& normalization, int channels, const Value& input, const Value& exists) {
  if (normalization.mode == Normalize::none) return input;
  if (normalization.mode == Normalize::dataset) return scaled_alike(normalization.input, input);
  Builder& builder = *input.builder;
  const Value shape = shape_of(input);
  const auto scale_one = [&](const Value& n) {
    const Value rows = reshape(where(exists[n], input[n], NAN), builder.integers({channels, -1}));
    return Values{OneVolume(rows, slice(shape, 2, INT32_MAX), channels).scaled(normalization)};
  };
  return reshape(builder.stack(shape[0], scale_one).front(), shape);
}

Value in_target_units(const Scaling& target, const Value& outputs) {
  if (target.scale.empty()) return outputs;
  const auto table = [&](const auto& get) {
    return for_channels(*outputs.builder, target.scale.size(), get);
  };
  return outputs * table([&](size_t c) { return target.scale[c]; }) +
         table([&](size_t c) { return target.offset[c]; });
}

}  // namespace ag::exported
