#pragma once

#include <limits>
#include <memory>
#include <span>
#include <variant>

#include "storage/number_type.h"

namespace ag {

// Values in the narrowest form that gives every one of them back to the bit.
class NarrowArray {
 public:
  // The values that a file's integers stand for: integer * scale + offset.
  struct Levels {
    double scale = 1;
    double offset = 0;
  };

  // T is float or double. There must be a value, and none may be infinite. Values that are not on the levels
  // only take more room.
  template <class T>
  NarrowArray(std::span<const T> values, const Levels& levels);

  size_t bytes() const { return bytes_; }

  // Calls body(form), where form[i] is a value as a double. A loop over a form vectorises.
  template <class Body>
  void visit(const Body& body) const {
    std::visit(body, form_);
  }

 private:
  struct Constant {
    double operator[](size_t /*i*/) const { return value; }

    double value = 0;
  };

  // Counts levels from the lowest that occurs. If there are NaNs, the highest code stands for them.
  template <class Code>
  struct Codes {
    double operator[](size_t i) const {
      const bool is_last = codes[i] == std::numeric_limits<Code>::max();
      const double last = last_offset;
      const double other = levels.offset;
      return (codes[i] + first) * levels.scale + (is_last ? last : other);
    }

    std::unique_ptr<Code[]> codes;
    double first;  // the level of code 0
    Levels levels;
    double last_offset;
  };

  template <class Float>
  struct Floats {
    double operator[](size_t i) const { return static_cast<double>(values[i]); }

    std::unique_ptr<Float[]> values;
  };

  struct LevelRange;

  // Each takes that form, and returns true, if the form keeps the values.
  template <class Code, class T>
  bool try_codes(std::span<const T> values, const LevelRange& range);
  template <class Float, class T>
  bool try_floats(std::span<const T> values);

  std::variant<Constant, Codes<uint8_t>, Codes<uint16_t>, Codes<int32_t>, Floats<storage::Half>,
               Floats<float>, Floats<double>>
      form_;
  size_t bytes_ = 0;
};

}  // namespace ag
