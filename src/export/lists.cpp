#include "export/lists.h"

#include <cmath>

// Runtimes disagree on what an empty tensor reduces to, so a neutral element is appended first.
namespace ag::exported {
namespace {

Value ranked(const Value& values, const Value& count, bool from_top) {
  return values.builder
      ->add_with_outputs("TopK", {values, unsqueeze(count, 0)}, {values.type, Type::int64},
                         {{"largest", from_top ? 1 : 0}})
      .front();
}

}  // namespace

Value is_number(const Value& values) { return equal(values, values); }

Value keep(const Value& values, const Value& condition) {
  return values.builder->add("Compress", {values, condition}, values.type, {{"axis", 0}});
}

Value indices_of(const Value& condition) {
  Builder& builder = *condition.builder;
  return reshape(builder.add("NonZero", {condition}, Type::int64), builder.integers({-1}));
}

Value sum(const Value& values) { return reduce("ReduceSum", join({cast(values, Type::float64), 0}), 0); }
Value any(const Value& conditions) { return sum(conditions) > 0; }
Value lowest(const Value& values) { return reduce("ReduceMin", join({values, INFINITY}), 0); }
Value highest(const Value& values) { return reduce("ReduceMax", join({values, -INFINITY}), 0); }
Value smallest(const Value& values, const Value& count) { return ranked(values, count, false); }
Value largest(const Value& values, const Value& count) { return ranked(values, count, true); }

Value median(const Value& values) {
  const Value count = length(values);
  return where(count > 0, smallest(join({values, INFINITY}), count / 2 + 1)[-1], 0);
}

// A loop, since comparing all pairs at once would take a volume's memory for each of the few.
Value is_among(const Value& values, const Value& few) {
  const auto add_one = [&](const Value& i, const Values& found) -> Values {
    return {found[0] || equal(values, few[i])};
  };
  return values.builder->repeat(length(few), {values < -INFINITY}, add_one).front();
}

Range range_of(const Value& values) { return {lowest(values), highest(values)}; }

// Around the lowest value, so that equal values have a deviation of exactly 0.
Moments moments_of(const Value& values) {
  const Value count = length(values);
  const Range range = range_of(values);
  const Value origin = where(count > 0, range.low, 0);
  const Value mean = origin + sum(values - origin) / max(count, 1);
  const Value differences = values - mean;
  return {count, mean, each("Sqrt", sum(differences * differences) / max(count, 1)), range};
}

}  // namespace ag::exported
