#pragma once

#include <array>
#include <filesystem>

namespace ag::storage {

// What the file system said of a file at one moment, by which a later change shows. HDF5 cannot tell: it
// reads what lies past the end of a truncated file as zeros.
class FileStamp {
 public:
  static auto fields(auto& self) {
    return std::tie(self.path_, self.contents_, self.inode_, self.inode_time_);
  }

  FileStamp() = default;
  explicit FileStamp(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  int64_t size() const { return contents_[0]; }

  // Refuses if the file has since been written to, replaced or removed.
  void require_unchanged() const;

  // Differs between any two states of a file that were written at different times.
  std::string version() const;

 private:
  std::filesystem::path path_;
  std::array<int64_t, 2> contents_{-1};  // size, and time of the last write
  std::array<int64_t, 4> inode_{};       // mode, owner, group, and number of links
  int64_t inode_time_ = 0;
};

}  // namespace ag::storage
