#include "export/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ag::exported {
namespace {

template <class T>
std::string bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

template <class T>
std::string bytes_as(double number) {
  const auto value = static_cast<T>(number);
  return bytes_of<T>({&value, 1});
}

Builder& builder_of(const Values& values) {
  return *std::ranges::find_if(values, [](const Value& value) { return value.builder != nullptr; })->builder;
}

// A plain number never widens a tensor of float32.
Type common_type(const Values& values) {
  Type type = values.front().type;
  for (const Value& value : values) {
    if (value.type == Type::float64 && value.builder) return Type::float64;
    if (value.type == Type::float32 || (value.type == Type::float64 && type != Type::float32))
      type = value.type;
  }
  return type;
}

Value combine(const std::string& kind, const Value& a, const Value& b, std::optional<Type> result = {}) {
  Builder& builder = builder_of({a, b});
  const Type type = common_type({a, b});
  return builder.add(kind, {builder.as(a, type), builder.as(b, type)}, result.value_or(type));
}

std::vector<Type> types_of(std::span<const Port> ports) {
  std::vector<Type> types(ports.size());
  std::ranges::transform(ports, types.begin(), &Port::type);
  return types;
}

}  // namespace

Value Value::operator[](const Value& indices) const { return gather(*this, indices, 0); }

std::string Builder::new_name(const std::string& kind) { return fmt::format("{}_{}", kind, names_++); }

Value Builder::add_input(const Port& port) {
  scope_->inputs.push_back(port);
  return {*this, port.name, port.type};
}

PlainGraph Builder::finish(const Port& output, const Value& value) {
  graph_.operators.push_back({"Identity", {value.name}, {output.name}});
  graph_.outputs.push_back(output);
  return std::move(graph_);
}

Value Builder::add(const std::string& kind, const Values& inputs, Type type, Attributes attributes) {
  return add_with_outputs(kind, inputs, {type}, std::move(attributes)).front();
}

Values Builder::add_with_outputs(const std::string& kind, const Values& inputs,
                                 const std::vector<Type>& types, Attributes attributes) {
  Operator step{.kind = kind, .attributes = std::move(attributes)};
  for (const Value& input : inputs) step.inputs.push_back(input.name);
  Values outputs;
  for (const Type type : types) outputs.emplace_back(*this, step.outputs.emplace_back(new_name(kind)), type);
  scope_->operators.push_back(std::move(step));
  return outputs;
}

// All constants belong to the outermost graph, whose names its subgraphs see.
Value Builder::constant(Constant constant) {
  if (constant.name.empty()) {
    std::string& shared = shared_constants_[{constant.type, constant.shape, constant.bytes}];
    if (!shared.empty()) return {*this, shared, constant.type};
    shared = constant.name = new_name("constant");
  }
  const Constant& added = graph_.constants.emplace_back(std::move(constant));
  return {*this, added.name, added.type};
}

Value Builder::floats(std::span<const float> values, const Integers& shape, const std::string& name) {
  return constant({name, Type::float32, shape, bytes_of(values)});
}

Value Builder::doubles(std::span<const double> values, const Integers& shape) {
  return constant({"", Type::float64, shape, bytes_of(values)});
}

Value Builder::integers(const Integers& values) {
  return constant({"", Type::int64, {std::ssize(values)}, bytes_of<int64_t>(values)});
}

Value Builder::as(const Value& value, Type type) {
  if (value.builder)
    return value.type == type ? value : add("Cast", {value}, type, {{"to", static_cast<int64_t>(type)}});
  const auto bytes = type == Type::float32   ? bytes_as<float>
                     : type == Type::float64 ? bytes_as<double>
                     : type == Type::int64   ? bytes_as<int64_t>
                                             : bytes_as<bool>;
  return constant({"", type, {}, bytes(value.number)});
}

std::shared_ptr<const PlainGraph> Builder::subgraph(const std::function<Values()>& body) {
  const auto inner = std::make_shared<PlainGraph>(PlainGraph{.name = new_name("subgraph")});
  PlainGraph* const outer = std::exchange(scope_, inner.get());
  // A subgraph must compute its own outputs.
  for (const Value& result : body())
    inner->outputs.push_back({add("Identity", {as(result, result.type)}, result.type).name, result.type});
  scope_ = outer;
  return inner;
}

Values Builder::choose(const Value& condition, const std::function<Values()>& then,
                       const std::function<Values()>& otherwise) {
  const std::shared_ptr<const PlainGraph> first = subgraph(then);
  return add_with_outputs("If", {condition}, types_of(first->outputs),
                          {{"then_branch", first}, {"else_branch", subgraph(otherwise)}});
}

// The body returns what ONNX asks of it: whether to go on, the new state, and what is to be stacked.
Values Builder::loop(const Value& most, const Values& state,
                     const std::function<Values(const Value&, const Values&)>& body) {
  const std::shared_ptr<const PlainGraph> inner = subgraph([&] {
    const std::vector<Port::Dimension> scalar;
    const Value index = add_input({new_name("index"), Type::int64, scalar});
    add_input({new_name("goes_on"), Type::boolean, scalar});
    Values own;
    for (const Value& value : state) own.push_back(add_input({new_name("state"), value.type}));
    return body(index, own);
  });
  Values inputs{as(most, Type::int64), as(true, Type::boolean)};
  inputs.insert(inputs.end(), state.begin(), state.end());
  return add_with_outputs("Loop", inputs, types_of(std::span(inner->outputs).subspan(1)), {{"body", inner}});
}

Values Builder::repeat(const Value& most, const Values& state,
                       const std::function<Values(const Value&, const Values&)>& body) {
  return loop(most, state, [&](const Value& index, const Values& own) {
    Values results = body(index, own);
    if (results.size() == state.size()) results.emplace_back(true);
    std::rotate(results.begin(), results.end() - 1, results.end());
    return results;
  });
}

Values Builder::stack(const Value& count, const std::function<Values(const Value&)>& body) {
  return loop(count, {}, [&](const Value& index, const Values& /*state*/) {
    Values results = body(index);
    results.insert(results.begin(), Value(true));
    return results;
  });
}

Value operator+(const Value& a, const Value& b) { return combine("Add", a, b); }
Value operator-(const Value& a, const Value& b) { return combine("Sub", a, b); }
Value operator*(const Value& a, const Value& b) { return combine("Mul", a, b); }
Value operator/(const Value& a, const Value& b) { return combine("Div", a, b); }
Value operator%(const Value& a, const Value& b) { return combine("Mod", a, b); }
Value operator-(const Value& a) { return each("Neg", a); }
Value operator<(const Value& a, const Value& b) { return combine("Less", a, b, Type::boolean); }
Value operator>(const Value& a, const Value& b) { return b < a; }
Value operator<=(const Value& a, const Value& b) { return combine("LessOrEqual", a, b, Type::boolean); }
Value operator>=(const Value& a, const Value& b) { return b <= a; }
Value operator&&(const Value& a, const Value& b) { return combine("And", a, b); }
Value operator||(const Value& a, const Value& b) { return combine("Or", a, b); }
Value operator!(const Value& a) { return each("Not", a); }
Value equal(const Value& a, const Value& b) { return combine("Equal", a, b, Type::boolean); }
Value min(const Value& a, const Value& b) { return combine("Min", a, b); }
Value max(const Value& a, const Value& b) { return combine("Max", a, b); }

Value where(const Value& condition, const Value& a, const Value& b) {
  const Type type = common_type({a, b});
  // ONNX Runtime has no Where for booleans.
  if (type == Type::boolean) return (condition && a) || (!condition && b);
  Builder& builder = *condition.builder;
  return builder.add("Where", {condition, builder.as(a, type), builder.as(b, type)}, type);
}

Value each(const std::string& kind, const Value& a) { return a.builder->add(kind, {a}, a.type); }
Value cast(const Value& a, Type type) { return a.builder->as(a, type); }

Value shape_of(const Value& a) { return a.builder->add("Shape", {a}, Type::int64); }
Value length(const Value& a, int axis) { return shape_of(a)[axis]; }
Value reshape(const Value& a, const Value& shape) { return a.builder->add("Reshape", {a, shape}, a.type); }

Value unsqueeze(const Value& a, int axis) {
  return a.builder->add("Unsqueeze", {a, a.builder->integers({axis})}, a.type);
}

Value slice(const Value& a, const Value& start, const Value& end, int axis, int step) {
  Builder& builder = *a.builder;
  const auto listed = [&](const Value& bound) {
    return bound.builder ? unsqueeze(bound, 0) : builder.integers({static_cast<int64_t>(bound.number)});
  };
  return builder.add("Slice", {a, listed(start), listed(end), listed(axis), listed(step)}, a.type);
}

Value gather(const Value& a, const Value& indices, int axis) {
  return a.builder->add("Gather", {a, a.builder->as(indices, Type::int64)}, a.type, {{"axis", axis}});
}

Value join(const Values& parts) {
  Builder& builder = builder_of(parts);
  const Type type = common_type(parts);
  Values lists;
  for (const Value& part : parts) lists.push_back(reshape(builder.as(part, type), builder.integers({-1})));
  return builder.add("Concat", lists, type, {{"axis", 0}});
}

Value indices_below(const Value& count) {
  Builder& builder = *count.builder;
  return builder.add("Range", {builder.as(0, Type::int64), count, builder.as(1, Type::int64)}, Type::int64);
}

Value reduce(const std::string& kind, const Value& a, int axis) {
  Builder& builder = *a.builder;
  // In this opset, only the sum takes its axes as an input.
  if (kind == "ReduceSum") return builder.add(kind, {a, builder.integers({axis})}, a.type, {{"keepdims", 0}});
  return builder.add(kind, {a}, a.type, {{"axes", Integers{axis}}, {"keepdims", 0}});
}

}  // namespace ag::exported
