#include "data/narrow_array.h"

#include <algorithm>

namespace ag {
namespace {

// Calls encode(first, end) on a stretch at a time, so that a form that does not suit is given up early.
template <class Form, class T, class Encode>
bool keeps_bits(const Form& form, std::span<const T> values, const Encode& encode) {
  constexpr size_t kStretch = 512;
  for (size_t first = 0; first < values.size(); first += kStretch) {
    const size_t end = std::min(first + kStretch, values.size());
    encode(first, end);
    uint64_t differences = 0;
    for (size_t i = first; i < end; ++i)
      differences |= std::bit_cast<uint64_t>(form[i]) ^ std::bit_cast<uint64_t>(double{values[i]});
    if (differences != 0) return false;
  }
  return true;
}

}  // namespace

// The levels nearest to the lowest and the highest value.
struct NarrowArray::LevelRange {
  template <class T>
  LevelRange(std::span<const T> values, const Levels& given) : levels(given) {
    T least = INFINITY;
    T most = -INFINITY;
    int nans = 0;
#pragma omp simd reduction(min : least) reduction(max : most) reduction(| : nans) simdlen(8)
    for (size_t i = 0; i < values.size(); ++i) {  // NOLINT(modernize-loop-convert): OpenMP needs the index
      const T value = values[i];
      least = value < least ? value : least;
      most = value > most ? value : most;
      nans |= std::isnan(value) ? 1 : 0;
    }
    const auto level_of = [&](double value) { return std::round((value - levels.offset) / levels.scale); };
    low = std::min(level_of(least), level_of(most));
    high = std::max(level_of(least), level_of(most));
    has_nan = nans != 0;
  }

  Levels levels;
  double low;
  double high;
  bool has_nan;
};

template <class Code, class T>
bool NarrowArray::try_codes(std::span<const T> values, const LevelRange& range) {
  using Whole = std::conditional_t<sizeof(Code) < sizeof(int32_t), int32_t, int64_t>;
  constexpr Whole kLowest = std::numeric_limits<Code>::lowest();
  constexpr double kSpan = double{std::numeric_limits<Code>::max()} - kLowest;
  if (!(range.high - range.low + (range.has_nan ? 1 : 0) <= kSpan)) return false;
  Codes<Code> form{std::make_unique_for_overwrite<Code[]>(values.size()), range.low - kLowest, range.levels,
                   range.has_nan ? NAN : range.levels.offset};
  const auto encode = [&](size_t first, size_t end) {
    Code* codes = form.codes.get();
    const T* from = values.data();
    const double offset = range.levels.offset;
    const double factor = 1 / range.levels.scale;
    const double shift = 0.5 - range.low;
    // NaN fails the first comparison, and so gets the last code.
    const double last = range.has_nan ? kSpan : range.high - range.low;
    const double zero = std::min(last, 0.0);  // as a constant, it would make the compiler branch
#pragma omp simd
    for (size_t i = first; i < end; ++i) {
      const double steps = (from[i] - offset) * factor + shift;
      const double lowered = steps < last ? steps : last;
      codes[i] = static_cast<Code>(static_cast<Whole>(lowered > zero ? lowered : zero) + kLowest);
    }
  };
  if (!keeps_bits(form, values, encode)) return false;
  form_ = std::move(form);
  bytes_ = values.size() * sizeof(Code);
  return true;
}

template <class Float, class T>
bool NarrowArray::try_floats(std::span<const T> values) {
  Floats<Float> form{std::make_unique_for_overwrite<Float[]>(values.size())};
  if constexpr (sizeof(Float) >= sizeof(T)) {
    std::ranges::copy(values, form.values.get());
  } else if (!keeps_bits(form, values, [&](size_t first, size_t end) {
               for (size_t i = first; i < end; ++i) form.values[i] = Float(static_cast<float>(values[i]));
             })) {
    return false;
  }
  form_ = std::move(form);
  bytes_ = values.size() * sizeof(Float);
  return true;
}

template <class T>
NarrowArray::NarrowArray(std::span<const T> values, const Levels& levels) : form_(Constant{values.front()}) {
  if (keeps_bits(Constant{values.front()}, values, [](size_t /*first*/, size_t /*end*/) {})) return;
  const LevelRange range(values, levels);
  if (try_codes<uint8_t>(values, range) || try_codes<uint16_t>(values, range) ||
      try_floats<storage::Half>(values) || try_floats<float>(values) || try_codes<int32_t>(values, range)) {
    return;
  }
  try_floats<double>(values);
}

template NarrowArray::NarrowArray(std::span<const float>, const Levels&);
template NarrowArray::NarrowArray(std::span<const double>, const Levels&);

}  // namespace ag
