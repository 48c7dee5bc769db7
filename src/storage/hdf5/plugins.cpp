#include "storage/hdf5/plugins.h"

#include "storage/hdf5/handle.h"

namespace ag::storage::hdf5 {

void add_plugin_folder(const std::filesystem::path& folder) {
  const LibraryLock lock;
  if (std::filesystem::is_directory(folder)) H5PLprepend(folder.c_str());
}

}  // namespace ag::storage::hdf5
