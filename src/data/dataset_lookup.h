// From what a config says of a dataset, such as "raw" or "{stem}_labels.h5", to the array that is meant.
#pragma once

#include "config/config.h"
#include "storage/container.h"

namespace ag {

// Where a dataset of the volume in `file` is: "name", or "other.h5:/name" for a file beside it. The name is
// empty for "{stem}_other.h5".
struct DatasetAddress {
  DatasetAddress(const std::filesystem::path& volume_file, const std::string& spec);

  std::filesystem::path file;
  std::string name;
};

// The datasets that could be a volume: those of numbers with the most dimensions, up to three.
std::vector<std::string> candidate_datasets(const storage::Container& file);

// Opens the dataset that `spec`, a value of the config key `key`, stands for in `own_file` or beside it. A
// dataset needs no name if it is the only one that could be meant.
std::shared_ptr<const storage::ArraySource> find_dataset(const storage::Container& own_file,
                                                         const std::string& spec, const std::string& key,
                                                         const DataConfig& data);

}  // namespace ag
