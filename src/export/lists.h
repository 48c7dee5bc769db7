// Statistics of lists in an ONNX graph: tensors of one axis, in float64 unless it says otherwise. Any list
// may be empty.
#pragma once

#include "export/builder.h"

namespace ag::exported {

Value is_number(const Value& values);

// The elements, or their indices, at which a list of booleans is true.
Value keep(const Value& values, const Value& condition);
Value indices_of(const Value& condition);

// Both count booleans too.
Value sum(const Value& values);
Value any(const Value& conditions);

Value lowest(const Value& values);
Value highest(const Value& values);

// The `count` smallest in rising order, or the largest in falling order.
Value smallest(const Value& values, const Value& count);
Value largest(const Value& values, const Value& count);

// As median_of() has it.
Value median(const Value& values);

// For each element of a tensor of any shape, whether a short list has it.
Value is_among(const Value& values, const Value& few);

// The counterparts of the structs with these names in src/data.
struct Range {
  Value width() const { return max(high - low, 0); }
  Value holds(const Value& values) const { return values >= low && values <= high; }
  Range widened(double widths) const { return {low - widths * width(), high + widths * width()}; }

  Value low;
  Value high;
};

struct Moments {
  Value count;
  Value mean;
  Value deviation;
  Range range;
};

Range range_of(const Value& values);
Moments moments_of(const Value& values);

}  // namespace ag::exported
