#pragma once

#include <filesystem>
#include <vector>

#include "base/log.h"

namespace ag {

// Replaces several files of a folder as a whole. The old ones wait in FOLDER/previous while new ones are
// written, so even a killed process leaves them. Unless told otherwise, the destructor brings them back.
class Replacement {
 public:
  // `names` are all that the old and the new results may have. If the new ones get as far as `worth_keeping`
  // and then fail, they are moved to FOLDER/failed and not deleted.
  Replacement(std::filesystem::path folder, std::vector<std::filesystem::path> names, Log log,
              std::filesystem::path worth_keeping = {});
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  // The new files stay. The first deletes the old ones, and the second says where they are, after `reason`.
  void discard_old();
  void keep_old(std::string_view reason);

 private:
  void clear_new() const;
  void restore_old() const;

  std::filesystem::path folder_;
  std::vector<std::filesystem::path> names_;
  Log log_;
  std::filesystem::path worth_keeping_;
  std::filesystem::path previous_;  // empty if no old files are waiting
};

}  // namespace ag
