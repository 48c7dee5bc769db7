// From what a config says of a dataset, such as "raw" or "{case}_seg", to the array that is meant.
#pragma once

#include "config/config.h"
#include "storage/container.h"

namespace ag {

// The datasets that could be a volume: those of numbers with the most dimensions, up to three.
std::vector<std::string> candidate_datasets(const storage::Container& file);

// Opens the dataset that `spec`, a value of the config key `key`, stands for in `own_file` or beside it. A
// dataset needs no name if it is the only one that could be meant.
std::shared_ptr<const storage::ArraySource> find_dataset(const storage::Container& own_file,
                                                         const std::string& spec, const std::string& key,
                                                         const DataConfig& data);

}  // namespace ag
