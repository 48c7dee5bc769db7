// The only code that uses the ONNX library. It is loaded when a model is exported.
#include <onnx/checker.h>

#include "export/plain_graph.h"

namespace ag::exported {
namespace {

// The oldest that has kOpset, so that the file opens in as many runtimes as possible.
constexpr int kIrVersion = 8;

void fill(onnx::GraphProto& proto, const PlainGraph& graph);

void fill(onnx::ValueInfoProto& proto, const Port& port) {
  proto.set_name(port.name);
  onnx::TypeProto::Tensor& tensor = *proto.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(port.type));
  if (!port.shape) return;
  onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const Port::Dimension& dimension : *port.shape) {
    if (const auto* length = std::get_if<int64_t>(&dimension)) {
      shape.add_dim()->set_dim_value(*length);
    } else {
      shape.add_dim()->set_dim_param(std::get<std::string>(dimension));
    }
  }
}

void fill(onnx::AttributeProto& proto, const Attribute& attribute) {
  if (const auto* integer = std::get_if<int64_t>(&attribute)) {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(*integer);
  } else if (const auto* number = std::get_if<float>(&attribute)) {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(*number);
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<Integers>(&attribute)) {
    proto.set_type(onnx::AttributeProto::INTS);
    for (const int64_t each : *integers) proto.add_ints(each);
  } else {
    proto.set_type(onnx::AttributeProto::GRAPH);
    fill(*proto.mutable_g(), *std::get<std::shared_ptr<const PlainGraph>>(attribute));
  }
}

void fill(onnx::GraphProto& proto, const PlainGraph& graph) {
  proto.set_name(graph.name);
  for (const Port& port : graph.inputs) fill(*proto.add_input(), port);
  for (const Port& port : graph.outputs) fill(*proto.add_output(), port);
  for (const Constant& constant : graph.constants) {
    onnx::TensorProto& tensor = *proto.add_initializer();
    tensor.set_name(constant.name);
    tensor.set_data_type(static_cast<int>(constant.type));
    for (const int64_t length : constant.shape) tensor.add_dims(length);
    tensor.set_raw_data(constant.bytes);
  }
  for (const Operator& step : graph.operators) {
    onnx::NodeProto& node = *proto.add_node();
    node.set_op_type(step.kind);
    node.set_name(step.outputs.front());
    for (const std::string& name : step.inputs) node.add_input(name);
    for (const std::string& name : step.outputs) node.add_output(name);
    for (const auto& [name, attribute] : step.attributes) {
      onnx::AttributeProto& field = *node.add_attribute();
      field.set_name(name);
      fill(field, attribute);
    }
  }
}

}  // namespace

extern "C" void anisogrid_serialize_onnx(const PlainModel& model, std::string& file, std::string& error) {
  onnx::ModelProto proto;
  proto.set_ir_version(kIrVersion);
  proto.add_opset_import()->set_version(kOpset);
  proto.set_producer_name("anisogrid");
  proto.set_producer_version(model.version);
  proto.set_doc_string(model.description);
  for (const auto& [key, value] : model.metadata) {
    onnx::StringStringEntryProto& entry = *proto.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  fill(*proto.mutable_graph(), model.graph);
  try {
    onnx::checker::check_model(proto);
    if (!proto.SerializeToString(&file)) error = "it is larger than the 2 GB that an ONNX file can hold";
  } catch (const std::exception& objection) {
    error = objection.what();
  }
}

}  // namespace ag::exported
