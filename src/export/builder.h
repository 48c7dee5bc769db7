// Writes an ONNX graph from code that reads like the arithmetic that it stands for.
#pragma once

#include <concepts>
#include <functional>
#include <span>

#include "export/plain_graph.h"

namespace ag::exported {

class Builder;

// A tensor of the graph, or a plain number, which takes the type of what it is combined with.
struct Value {
  Value() = default;
  Value(Builder& owner, std::string tensor, Type element)
      : builder(&owner), name(std::move(tensor)), type(element) {}

  template <class Number>
  requires std::is_arithmetic_v<Number> Value(Number plain)  // NOLINT(google-explicit-constructor)
      : type(std::same_as<Number, bool> ? Type::boolean
             : std::integral<Number>    ? Type::int64
                                        : Type::float64),
        number(static_cast<double>(plain)) {}

  // The elements at these indices of the first axis.
  Value operator[](const Value& indices) const;

  Builder* builder = nullptr;  // null for a plain number
  std::string name;
  Type type = Type::float64;
  double number = 0;
};

using Values = std::vector<Value>;

class Builder {
 public:
  Builder() = default;
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Value add_input(const Port& port);

  // Nothing can be added after this.
  PlainGraph finish(const Port& output, const Value& value);

  // An operator of ONNX with one output. Value() stands for an input that is left out.
  Value add(const std::string& kind, const Values& inputs, Type type, Attributes attributes = {});
  Values add_with_outputs(const std::string& kind, const Values& inputs, const std::vector<Type>& types,
                          Attributes attributes);

  // An empty name is made up, and the constant is then shared with any other of the same values.
  Value floats(std::span<const float> values, const Integers& shape, const std::string& name = "");
  Value doubles(std::span<const double> values, const Integers& shape);
  Value integers(const Integers& values);

  // A tensor of that type, whether the value is a tensor or a plain number.
  Value as(const Value& value, Type type);

  // Only one of the branches runs. Their results must have the same types.
  Values choose(const Value& condition, const std::function<Values()>& then,
                const std::function<Values()>& otherwise);

  // Replaces the state by body(i, state) up to `most` times. The body may append a condition to the new
  // state, and the loop ends once that is false.
  Values repeat(const Value& most, const Values& state,
                const std::function<Values(const Value& index, const Values& state)>& body);

  // Stacks each result of body(0) to body(count - 1) along a new first axis.
  Values stack(const Value& count, const std::function<Values(const Value& index)>& body);

 private:
  std::string new_name(const std::string& kind);
  Value constant(Constant constant);
  Values loop(const Value& most, const Values& state,
              const std::function<Values(const Value& index, const Values& state)>& body);
  std::shared_ptr<const PlainGraph> subgraph(const std::function<Values()>& body);

  PlainGraph graph_{.name = "anisogrid"};
  PlainGraph* scope_ = &graph_;  // the graph or subgraph that operators are added to
  std::map<std::tuple<Type, Integers, std::string>, std::string> shared_constants_;
  int names_ = 0;
};

// These follow NumPy's broadcasting, and C++'s conversions: integers divide as integers.
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator%(const Value& a, const Value& b);  // never negative, for a positive divisor
Value operator-(const Value& a);
Value operator<(const Value& a, const Value& b);
Value operator>(const Value& a, const Value& b);
Value operator<=(const Value& a, const Value& b);
Value operator>=(const Value& a, const Value& b);
Value operator&&(const Value& a, const Value& b);
Value operator||(const Value& a, const Value& b);
Value operator!(const Value& a);
Value equal(const Value& a, const Value& b);
Value min(const Value& a, const Value& b);
Value max(const Value& a, const Value& b);
Value where(const Value& condition, const Value& a, const Value& b);

// An element-wise operator of ONNX, such as "Sqrt".
Value each(const std::string& kind, const Value& a);
Value cast(const Value& a, Type type);

Value length(const Value& a, int axis = 0);
Value shape_of(const Value& a);
Value reshape(const Value& a, const Value& shape);
Value unsqueeze(const Value& a, int axis);
Value slice(const Value& a, const Value& start, const Value& end, int axis = 0, int step = 1);
Value gather(const Value& a, const Value& indices, int axis);

// Of lists and single numbers, at least one of which is a tensor.
Value join(const Values& parts);

// 0, 1, 2 and so on, below `count`.
Value indices_below(const Value& count);

// "ReduceSum" or "ReduceMax", for example, along one axis, which it removes.
Value reduce(const std::string& kind, const Value& a, int axis);

}  // namespace ag::exported
