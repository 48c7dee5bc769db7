#include "predict/output_names.h"

#include <map>
#include <set>

#include "base/error.h"
#include "data/case_files.h"
#include "storage/one_image.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& file) { return fs::absolute(file).lexically_normal().parent_path(); }

fs::path common_folder(const fs::path& first, const fs::path& second) {
  fs::path common;
  const auto end = std::mismatch(first.begin(), first.end(), second.begin(), second.end()).first;
  for (auto part = first.begin(); part != end; ++part) common /= *part;
  return common;
}

// "plate_A_1_0" for plate.zarr/A/1/0, whose own name would tell nothing. Empty unless it lies in a store.
std::string stem_within_store(const fs::path& file) {
  if (format_by_extension(file)) return {};
  std::string stem = file.filename().string();
  for (fs::path folder = folder_of(file); folder.has_relative_path(); folder = folder.parent_path()) {
    const storage::Format* format = format_by_extension(folder);
    stem.insert(0, stem_of(folder) + "_");
    if (format && format->images_in) return stem;
  }
  return {};
}

// CASE_0000 is the first channel of CASE, unless CASE_0001 is predicted too, as the frames of a film are.
std::vector<std::string> output_stems(std::span<const BatchFile> files, const DataConfig& data) {
  std::set<fs::path> all;
  for (const BatchFile& file : files) all.insert(folder_of(file.path) / stem_of(file.path));
  std::vector<std::string> stems;
  for (const BatchFile& file : files) {
    if (const Case own(file.path, data); own.name() != stem_of(file.path)) {
      stems.push_back(own.name());
      continue;
    }
    const std::string within_store = stem_within_store(file.path);
    const std::string stem = within_store.empty() ? case_stem_of(file.path) : within_store;
    stems.push_back(all.contains(folder_of(file.path) / (stem + "_0001")) ? stem_of(file.path) : stem);
  }
  return stems;
}

}  // namespace

FilesInUse inputs_of(const ModelRequest& request, std::span<const BatchFile> files) {
  FilesInUse in_use;
  in_use.add_input(request.model.path, request.model.path);
  for (const anisogrid::Model& model : request.ensemble) in_use.add_input(model.path, model.path);
  for (const BatchFile& file : files) {
    in_use.add_input(file.path, file.path);
    for (const fs::path& companion : file.companions) in_use.add_input(companion, file.path);
  }
  return in_use;
}

void name_outputs(const PredictRequest& request, const DataConfig& data, PredictedFiles& batch) {
  const std::vector<std::string> stems = output_stems(batch.files, data);
  std::vector<std::string> extensions;
  std::map<std::string, fs::path> common;  // the folder that holds all files of a name
  std::map<fs::path, int> namesakes;
  for (size_t i = 0; i < batch.files.size(); ++i) {
    const BatchFile& file = batch.files[i];
    OutputKind kind = request.kind.format ? request.kind : output_kind_for(file.path, file.predicted_as);
    // An image has room for only one axis beside its channels.
    if (kind.format->holds_one_image && (file.samples > 0 || request.rollout > 0)) {
      if (request.kind.format) {
        refuse("`format` {}: {} has no axis for {}; choose hdf5 or zarr", request.format, kind.format->a_file,
               request.rollout > 0 ? "the steps of `rollout`" : "the samples of " + file.path.string());
      }
      kind = output_kind_named(formats().front().name);
    }
    batch.formats[i].file = kind.format;
    const std::string name = stems[i] + extensions.emplace_back(kind.extension);
    const fs::path own = folder_of(file.path);
    fs::path& shared = common.emplace(name, own).first->second;
    shared = common_folder(shared, own);
    ++namesakes[own / name];
  }
  FilesInUse in_use = inputs_of(request, batch.files);
  for (size_t i = 0; i < batch.files.size(); ++i) {
    const fs::path& input = batch.files[i].path;
    const fs::path own = folder_of(input);
    const std::string name = stems[i] + extensions[i];
    const fs::path folder =
        own == common[name] ? request.folder : request.folder / own.lexically_relative(common[name]);
    const std::string stem = namesakes[own / name] > 1 ? input.filename().string() : stems[i];
    batch.outputs.push_back(folder / (stem + storage::kPredictionsEnding + extensions[i]));
    const OutputFormat& format = batch.formats[i];
    const std::string extra =
        format.spread ? std::string("_spread") + storage::kPredictionsEnding : storage::kProbabilitiesEnding;
    batch.extras.push_back(format.holds_one_image() && (format.probabilities || format.spread)
                               ? folder / (stem + extra + extensions[i])
                               : "");
    for (const fs::path& output : batch.outputs_of(i)) {
      if (const std::optional<fs::path> other = in_use.claim(output, input)) {
        refuse("{} would be written to {}, which {} also needs; choose another folder with `folder`",
               input.string(), output.string(), other->string());
      }
    }
  }
}

}  // namespace ag
