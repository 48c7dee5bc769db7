#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

namespace ag {

// Keeps other processes from a file for as long as it lives. The lock ends with the process, however that
// ends.
class FileLock {
 public:
  // Creates the file if need be. Refuses if another process has it; `what` is then named.
  FileLock(const std::filesystem::path& file, const std::filesystem::path& what);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

// A hidden file beside `path`, which commit() renames into place. A reader sees the old file or the whole new
// one, and a failure leaves the old one. What a killed process left is reused, so it does not pile up.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();

  const std::filesystem::path& path() const { return path_; }
  const std::filesystem::path& partial() const { return partial_; }
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_;
  FileLock lock_;
  bool committed_ = false;
};

// The same for an output that is a folder. It replaces a folder that is there, with all that is in it.
class AtomicFolder {
 public:
  explicit AtomicFolder(std::filesystem::path path);
  ~AtomicFolder();

  const std::filesystem::path& path() const { return path_; }
  const std::filesystem::path& partial() const { return partial_; }
  void commit();

  // For another process that adds to it. Refuses if the folder is not there, as on another machine's disk.
  static std::filesystem::path existing_partial(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_;
  FileLock lock_;
};

// Writes a file plainly, as befits one within an AtomicFolder.
void write_bytes(const std::filesystem::path& path, std::span<const std::byte> bytes);

// A file's contents, or a folder's names.
void sync_to_disk(const std::filesystem::path& path);

void write_text(const std::filesystem::path& path, std::string_view text);

// For a text that is too long to hold.
void write_text(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

// Creates the folder that outputs will go to, or refuses.
void make_output_folder(const std::filesystem::path& folder);

// The path without any "new/..", where `new` does not exist. Until that folder was made, such a path would
// seem to lead nowhere, and so pass every check for a file that is in the way.
std::filesystem::path without_detours(const std::filesystem::path& path);

// Refuses if something other than a file is there. Renaming would replace even /dev/null.
void require_ordinary(const std::filesystem::path& output);

// Refuses if an output is already there.
void require_absent(const std::filesystem::path& output);

}  // namespace ag
