#include "base/files_in_use.h"

#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/error.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

// A path that cannot be followed is reported when it is used.
fs::path resolved(const fs::path& file) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(file), error);
  return error ? fs::absolute(file).lexically_normal() : real;
}

std::optional<std::pair<uint64_t, uint64_t>> inode_of(const fs::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return {};
  return std::pair<uint64_t, uint64_t>(status.st_dev, status.st_ino);
}

}  // namespace

void FilesInUse::add_input(const fs::path& file, const fs::path& user) {
  if (const auto inode = inode_of(file)) inputs_.emplace(*inode, user);
}

std::optional<fs::path> FilesInUse::claim(const fs::path& output, const fs::path& user) {
  const fs::path real = resolved(output);
  if (const auto inode = inode_of(real); inode && inputs_.contains(*inode)) return inputs_.at(*inode);
  const auto [entry, is_fresh] = by_path_.emplace(real, user);
  return is_fresh ? std::nullopt : std::optional(entry->second);
}

void FilesInUse::require_free(const fs::path& output) {
  require_ordinary(output);
  if (const std::optional<fs::path> user = claim(output, output)) {
    refuse("{} would be replaced, but this command reads it, as {}; choose another folder with `folder`",
           output.string(), user->string());
  }
}

}  // namespace ag
