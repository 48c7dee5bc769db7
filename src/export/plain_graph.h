// An ONNX model as plain structs. A loadable module turns it into a file, so that the program needs neither
// the ONNX library nor protobuf to start.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace ag::exported {

inline constexpr int kOpset = 17;

// These are ONNX's own numbers.
enum class Type { float32 = 1, int64 = 7, boolean = 9, float64 = 11 };

using Integers = std::vector<int64_t>;

struct PlainGraph;

using Attribute = std::variant<int64_t, float, std::string, Integers, std::shared_ptr<const PlainGraph>>;
using Attributes = std::map<std::string, Attribute>;

struct Operator {
  std::string kind;
  std::vector<std::string> inputs;  // an empty name leaves an optional one out
  std::vector<std::string> outputs;
  Attributes attributes;
};

struct Constant {
  std::string name;
  Type type;
  Integers shape;
  std::string bytes;
};

// An input or output of a graph.
struct Port {
  // A length, or the name of one that is left open.
  using Dimension = std::variant<int64_t, std::string>;

  std::string name;
  Type type;
  std::optional<std::vector<Dimension>> shape;
};

struct PlainGraph {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Constant> constants;
  std::vector<Operator> operators;
};

struct PlainModel {
  PlainGraph graph;
  std::string version;  // of the program
  std::string description;
  std::map<std::string, std::string> metadata;
};

// The module's one function. It fills `file`, or else `error` with what the library's checker objects to.
using Serialize = void(const PlainModel& model, std::string& file, std::string& error);
inline constexpr const char* kSerialize = "anisogrid_serialize_onnx";

}  // namespace ag::exported
