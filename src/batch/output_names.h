#pragma once

#include "batch/predictor.h"

namespace ag {

// The files that a command reads, and those that it has chosen to write, whatever names lead to them.
class FilesInUse {
 public:
  FilesInUse(const ModelRequest& request, std::span<const BatchFile> files);

  // Takes `output` for `user`, unless it is in use already. Returns who has it then.
  std::optional<std::filesystem::path> claim(const std::filesystem::path& output,
                                             const std::filesystem::path& user);

 private:
  std::map<std::filesystem::path, std::filesystem::path> users_;
};

// FOLDER/STEM_predictions.h5 for each file. Files that share a stem go to subfolders named after their own,
// and keep their extensions if they share a folder too. Refuses a name that is in use.
std::vector<std::filesystem::path> name_outputs(const ModelRequest& request, std::span<const BatchFile> files,
                                                const std::filesystem::path& folder);

}  // namespace ag
