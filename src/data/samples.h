// The volumes that a caller gives as arrays in memory. Each has a name, such as "<train 0>", which stands
// wherever a file's path would.
#pragma once

#include "anisogrid/anisogrid.h"
#include "config/config.h"
#include "storage/container.h"

namespace ag {

class Samples {
 public:
  // These refuse an array whose description contradicts itself.
  explicit Samples(const anisogrid::TrainRequest& request);
  explicit Samples(const anisogrid::ModelRequest& request);

  // Of those that replace the files of "data.train", "data.validation" or, for a model's request, "files".
  std::vector<std::filesystem::path> names_for(std::string_view key) const;

  // Null unless the path is a sample's name.
  std::shared_ptr<const storage::Container> find(const std::filesystem::path& path) const;

 private:
  void add(std::span<const anisogrid::Sample> samples, const std::string& key, std::string_view word);

  std::map<std::string, std::vector<std::filesystem::path>, std::less<>> names_;
  std::map<std::filesystem::path, std::shared_ptr<const storage::Container>> containers_;
};

// Masks are read only if data.mask is set, so this sets it if any of the samples has one.
void enable_masks(DataConfig& data, std::span<const anisogrid::Sample> samples);

}  // namespace ag
