#include "predict/output_names.h"

#include <map>

#include "base/error.h"
#include "data/files.h"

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

std::vector<fs::path> name_outputs(const ModelRequest& request, std::span<const BatchFile> files,
                                   const fs::path& folder) {
  std::map<fs::path, fs::path> common;  // the folder that holds all files of a stem
  std::map<fs::path, int> namesakes;
  for (const BatchFile& file : files) {
    const fs::path own = folder_of(file.path);
    fs::path& shared = common.emplace(file.path.stem(), own).first->second;
    shared = common_folder(shared, own);
    ++namesakes[own / file.path.stem()];
  }
  FilesInUse in_use = inputs_of(request, files);
  std::vector<fs::path> outputs;
  for (const BatchFile& file : files) {
    const fs::path own = folder_of(file.path);
    const fs::path& shared = common[file.path.stem()];
    const fs::path name = namesakes[own / file.path.stem()] > 1 ? file.path.filename() : file.path.stem();
    const fs::path& output =
        outputs.emplace_back((own == shared ? folder : folder / own.lexically_relative(shared)) /
                             (name.string() + predictions_suffix(file.path)));
    if (const std::optional<fs::path> other = in_use.claim(output, file.path)) {
      refuse("{} would be written to {}, which {} also needs; choose another folder with `folder`",
             file.path.string(), output.string(), other->string());
    }
  }
  return outputs;
}

}  // namespace ag
