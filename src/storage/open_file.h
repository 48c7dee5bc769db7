// Bytes at any place in a file.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <span>

namespace ag::storage {

// Any thread may use it.
class OpenFile {
 public:
  // For reading. Refuses if it cannot be opened.
  explicit OpenFile(std::filesystem::path path);

  // A new, empty file in the folder, which has no name and so vanishes however the process ends.
  struct Scratch {
    std::filesystem::path folder;
  };
  explicit OpenFile(const Scratch& scratch);

  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  const std::filesystem::path& path() const { return path_; }

  // Returns how many bytes there were, which is fewer than asked for only at the end of the file.
  size_t read_some(int64_t offset, std::span<std::byte> bytes) const;

  // Refuses if the file ends too soon.
  void read(int64_t offset, std::span<std::byte> bytes) const;

  // Of a scratch file: returns the offset of that many bytes that nothing else uses, and fills them.
  int64_t allocate(int64_t bytes) { return allocated_.fetch_add(bytes); }
  void write(int64_t offset, std::span<const std::byte> bytes) const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  std::atomic<int64_t> allocated_ = 0;
};

// In the folder that TMPDIR names, or else in /tmp.
std::shared_ptr<OpenFile> new_scratch_file();

}  // namespace ag::storage
