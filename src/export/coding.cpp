#include "export/coding.h"

namespace ag::exported {
namespace {

// Whether each of so many channels is listed, in a shape that lines up with a batch.
Value is_listed(Builder& builder, std::span<const int64_t> listed, int64_t channels) {
  std::vector<float> flags(channels);
  for (const int64_t channel : listed) flags[channel] = 1;
  return builder.floats(flags, {channels, 1, 1, 1}) > 0;
}

// Adds the source's channel partners[c], times the sign, to each channel c that has a partner.
Value with_partners(const Value& values, int sign, const Value& source, Integers partners) {
  Integers paired;
  for (int64_t c = 0; c < std::ssize(partners); ++c) {
    if (partners[c] != InputChannel::kNone) paired.push_back(c);
    partners[c] = std::max<int64_t>(partners[c], 0);
  }
  if (paired.empty()) return values;
  Builder& builder = *values.builder;
  const Value others = gather(source, builder.integers(partners), 1);
  return where(is_listed(builder, paired, std::ssize(partners)), sign > 0 ? values + others : values - others,
               values);
}

}  // namespace

Value encoded_input(const CodingTables& coding, const Value& input) {
  const Value values =
      coding.logarithms.empty()
          ? input
          : where(is_listed(*input.builder, coding.logarithms, std::ssize(coding.subtrahends)),
                  each("Log", input), input);
  return with_partners(values, -1, values, coding.subtrahends);
}

Value decoded_outputs(const CodingTables& coding, const Value& outputs, const Value& encoded) {
  Value values = with_partners(outputs, 1, encoded, coding.bases);
  if (coding.exponentiates) values = each("Exp", values);
  if (!coding.means.empty()) {
    const Value means = values.builder->floats(std::vector<float>(coding.means.begin(), coding.means.end()),
                                               {std::ssize(coding.means), 1, 1, 1});
    values = means * each("Exp", min(values / means - 1, kLargestExponent));
  }
  if (coding.floors.empty()) return values;
  return where(is_listed(*values.builder, coding.floors, std::ssize(coding.bases)), max(values, 0), values);
}

}  // namespace ag::exported
