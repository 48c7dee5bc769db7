#include "storage/file_stamp.h"

#include <fmt/ranges.h>
#include <sys/stat.h>

#include "base/error.h"

namespace ag::storage {
namespace {

int64_t nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

}  // namespace

FileStamp::FileStamp(std::filesystem::path path) : path_(std::move(path)) {
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0) return;
  contents_ = {status.st_size, nanoseconds(status.st_mtim)};
  inode_ = {status.st_mode, status.st_uid, status.st_gid, static_cast<int64_t>(status.st_nlink)};
  inode_time_ = nanoseconds(status.st_ctim);
}

void FileStamp::require_unchanged() const {
  const FileStamp now(path_);
  // A copy may set the time of the last write back, but never the inode's own time. That also moves with a
  // change of permissions or a new hard link, which do no harm.
  const bool is_backdated = now.inode_time_ != inode_time_ && now.inode_ == inode_;
  if (now.contents_ == contents_ && !is_backdated) return;
  refuse("{}: it {} while it was being read", path_.string(),
         now.size() < 0        ? "was removed"
         : now.size() < size() ? "was truncated"
                               : "changed");
}

std::string FileStamp::version() const {
  return fmt::format("{}:{}", fmt::join(contents_, ":"), inode_time_);
}

}  // namespace ag::storage
