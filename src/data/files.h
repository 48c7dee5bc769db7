#pragma once

#include <span>

#include "config/config.h"
#include "io/input_file.h"

namespace ag {

inline constexpr std::string_view kPredictionsSuffix = "_predictions.h5";
inline constexpr const char* kVersionAttribute = "anisogrid_version";

// The files that paths, folders and globs stand for, each once and in a fixed order. Folders and globs leave
// out the program's own outputs. A file that holds datasets of another one in the list (see DataConfig's
// "{stem}") is left out. `what` names the list in messages.
std::vector<std::filesystem::path> find_files(std::span<const PathSpec> specs, const DataConfig& data,
                                              std::string_view what);

// Whether the program wrote it: a prediction, a model or a checkpoint.
bool is_own_output(const io::InputFile& file);

// The datasets that could be a volume: those of numbers with the most dimensions, up to three.
std::vector<std::string> candidate_datasets(const io::InputFile& file);

// Where a dataset of the volume in `file` is: "name", or "other.h5:/name" for a file beside it. The name is
// empty for "{stem}_other.h5".
struct DatasetAddress {
  DatasetAddress(const std::filesystem::path& volume_file, const std::string& spec);

  std::filesystem::path file;
  std::string name;
};

}  // namespace ag
