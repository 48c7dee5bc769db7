#include "export/onnx_file.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/files_in_use.h"
#include "base/module.h"
#include "base/text.h"
#include "export/coding.h"
#include "export/model_card.h"
#include "export/network.h"
#include "export/normalization.h"
#include "model/held_model.h"

namespace ag {
namespace exported {
namespace {

Port volumes(const std::string& name, int64_t channels) {
  return {name, Type::float32, std::vector<Port::Dimension>{"N", channels, "Z", "Y", "X"}};
}

Value through_head(const Model& model, const Value& outputs, const Value& encoded) {
  switch (model.config->head()) {
    case Head::softmax: return outputs.builder->add("Softmax", {outputs}, Type::float32, {{"axis", 1}});
    case Head::sigmoid: return each("Sigmoid", outputs);
    default:
      return decoded_outputs(CodingTables(model), in_target_units(model.normalization.target, outputs),
                             encoded);
  }
}

PlainGraph graph_of(const Model& model, bool normalizes) {
  Builder builder;
  const Value input = encoded_input(CodingTables(model), builder.add_input(volumes("input", model.inputs)));
  // As in a file, a voxel exists if all of its channels have a value.
  const Value mask = unsqueeze(reduce("ReduceMin", cast(each("Abs", input) < INFINITY, Type::float32), 1), 1);
  const Value exists = mask > 0;
  const Value scaled = normalizes ? normalized(model.normalization, model.inputs, input, exists) : input;
  const Value outputs = apply_network(model.network(), model.parameters, where(exists, scaled, 0), mask);
  return builder.finish(volumes("predictions", model.outputs),
                        where(exists, through_head(model, outputs, input), NAN));
}

// Scaled and clipped values no longer tell what to take the logarithm of, or what to add a change to.
void require_separable_normalization(const Model& model) {
  const Coding coding = model.coding();
  if (model.normalization.mode == Normalize::none || (!coding.changes_input() && !coding.has_bases())) return;
  refuse(
      "this model cannot be exported without its normalisation, since {} needs the input in the file's "
      "units; "
      R"(for tiles or a simple runtime, train with data.normalize = "dataset", and export that whole)",
      model.config->data.differences.value_or(false) ? "data.differences" : "its logarithm");
}

std::string file_of(const Model& model, bool normalizes) {
  const ModuleFunction serialize = load_module("onnx", kSerialize, ModuleSymbols::local);
  if (!serialize.address)
    throw std::runtime_error("exporting needs the module for ONNX, which cannot be loaded: " +
                             serialize.error);
  PlainModel plain{
      .graph = graph_of(model, normalizes), .version = AG_VERSION, .description = model.network().describe()};
  for (const auto& [key, json] : card_members(model)) plain.metadata[key] = json;
  plain.metadata["normalizes"] = normalizes ? "true" : "false";
  std::string file;
  std::string error;
  reinterpret_cast<Serialize*>(serialize.address)(plain, file, error);
  if (!error.empty()) throw std::runtime_error("cannot export the model: " + error);
  return file;
}

}  // namespace
}  // namespace exported

void write_onnx(const anisogrid::ExportRequest& request) {
  const std::filesystem::path output = without_detours(request.output);
  // Which also keeps `overwrite` from data and configs.
  if (lower_case(output.extension().string()) != ".onnx")
    refuse("`output` {}: the file's name must end in .onnx", request.output.string());
  FilesInUse files;
  if (!request.model.path.empty()) files.add_input(request.model.path, request.model.path);
  files.require_free(output);
  if (!request.overwrite) require_absent(output);
  Model model = open_given_model(request.model, request.overrides);
  if (!request.normalize) exported::require_separable_normalization(model);
  model.load_parameters();
  const std::string file = exported::file_of(model, request.normalize);
  make_output_folder(std::filesystem::absolute(output).parent_path());
  write_text(output, file);
}

}  // namespace ag
