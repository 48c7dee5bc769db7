#pragma once

#include <filesystem>
#include <map>
#include <optional>

namespace ag {

// Keeps a command's outputs apart from what it reads and from one another, whatever links or spellings lead
// to a file. Each file has a `user`, which is what a message should name as needing it.
class FilesInUse {
 public:
  void add_input(const std::filesystem::path& file, const std::filesystem::path& user);

  // Takes `output` for `user`, unless it is in use already. Returns who has it then.
  std::optional<std::filesystem::path> claim(const std::filesystem::path& output,
                                             const std::filesystem::path& user);

  // Refuses an output that is in use, or that is there but is no ordinary file.
  void require_free(const std::filesystem::path& output);

 private:
  std::map<std::filesystem::path, std::filesystem::path> by_path_;
  // By device and inode, which also sees through hard links, bind mounts and file systems that ignore case.
  std::map<std::pair<uint64_t, uint64_t>, std::filesystem::path> inputs_;
};

}  // namespace ag
