#include "batch/output_names.h"

#include <map>

#include "base/error.h"
#include "data/files.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& file) { return fs::absolute(file).lexically_normal().parent_path(); }

// A path that cannot be followed is reported when it is used.
fs::path resolved(const fs::path& file) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(file), error);
  return error ? fs::absolute(file).lexically_normal() : real;
}

fs::path common_folder(const fs::path& first, const fs::path& second) {
  fs::path common;
  const auto end = std::mismatch(first.begin(), first.end(), second.begin(), second.end()).first;
  for (auto part = first.begin(); part != end; ++part) common /= *part;
  return common;
}

}  // namespace

FilesInUse::FilesInUse(const ModelRequest& request, std::span<const BatchFile> files) {
  claim(request.model, request.model);
  for (const fs::path& model : request.ensemble) claim(model, model);
  for (const BatchFile& file : files) {
    claim(file.path, file.path);
    for (const fs::path& companion : file.companions) claim(companion, file.path);
  }
}

std::optional<fs::path> FilesInUse::claim(const fs::path& output, const fs::path& user) {
  const auto [entry, is_fresh] = users_.emplace(resolved(output), user);
  return is_fresh ? std::nullopt : std::optional(entry->second);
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
  FilesInUse in_use(request, files);
  std::vector<fs::path> outputs;
  for (const BatchFile& file : files) {
    const fs::path own = folder_of(file.path);
    const fs::path& shared = common[file.path.stem()];
    const fs::path name = namesakes[own / file.path.stem()] > 1 ? file.path.filename() : file.path.stem();
    const fs::path& output =
        outputs.emplace_back((own == shared ? folder : folder / own.lexically_relative(shared)) /
                             (name.string() + std::string(kPredictionsSuffix)));
    if (const std::optional<fs::path> other = in_use.claim(output, file.path)) {
      refuse("{} would be written to {}, which {} also needs; choose another folder with -o",
             file.path.string(), output.string(), other->string());
    }
  }
  return outputs;
}

}  // namespace ag
