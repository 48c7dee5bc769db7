#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "base/error.h"

namespace ag {
namespace fs = std::filesystem;
namespace {

constexpr const char* kLockEnding = ".lock";

// A fault of that one name or place is bad input, and lets a batch go on. One of the disk is not.
[[noreturn]] void fail_to_write(const fs::path& path) {
  constexpr std::array kFaultsOfThePath{ENAMETOOLONG, EILSEQ, EISDIR, ENOTDIR, ELOOP, EACCES, EPERM};
  if (std::ranges::count(kFaultsOfThePath, errno) > 0)
    refuse("cannot write {}: {}", path.string(), std::strerror(errno));
  throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

// ".NAME.partial", in which a hash stands for the end of a long name, so that it fits wherever the name does.
fs::path partial_for(const fs::path& path) {
  constexpr size_t kLongestKept = 100;
  std::string name = path.filename().string();
  // A name that is itself too long would otherwise fail only once the work is done.
  if (struct stat status{}; lstat(path.c_str(), &status) != 0 && errno == ENAMETOOLONG) fail_to_write(path);
  if (name.size() > kLongestKept) {
    size_t kept = kLongestKept - 20;
    while (kept > 0 && (name[kept] & 0xC0) == 0x80) --kept;  // never within a letter of UTF-8
    name = fmt::format("{}~{:x}", name.substr(0, kept), std::hash<std::string>()(name));
  }
  return path.parent_path() / fmt::format(".{}.partial", name);
}

// Whether the name still leads to the open file: its last owner may have renamed or removed it meanwhile.
bool is_named(int descriptor, const fs::path& file) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && stat(file.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace

FileLock::FileLock(const fs::path& file, const fs::path& what) {
  do {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor_ < 0) fail_to_write(what);
    struct flock whole {};
    whole.l_type = F_WRLCK;
    // Some cluster file systems have no locks at all, which is no reason to stop.
    if (fcntl(descriptor_, F_OFD_SETLK, &whole) != 0 && (errno == EAGAIN || errno == EACCES)) {
      close(descriptor_);
      refuse("another process is writing {}", what.string());
    }
  } while (!is_named(descriptor_, file));
}

FileLock::~FileLock() { close(descriptor_); }

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)), partial_(partial_for(path_)), lock_(partial_, path_) {}

AtomicFile::~AtomicFile() {
  if (!committed_) unlink(partial_.c_str());
}

void AtomicFile::commit() {
  require_ordinary(path_);
  // Without the sync, a power cut could leave the new name on a file whose contents never arrived.
  if (fdatasync(lock_.descriptor()) != 0 || rename(partial_.c_str(), path_.c_str()) != 0)
    fail_to_write(path_);
  committed_ = true;
}

AtomicFolder::AtomicFolder(fs::path path)
    : path_(std::move(path)), partial_(partial_for(path_)), lock_(partial_.string() + kLockEnding, path_) {
  std::error_code ignored;
  fs::remove_all(partial_, ignored);
  if (mkdir(partial_.c_str(), 0777) != 0) fail_to_write(path_);
}

AtomicFolder::~AtomicFolder() {
  std::error_code ignored;
  fs::remove_all(partial_, ignored);
  fs::remove(partial_.string() + kLockEnding, ignored);
}

// A folder cannot be renamed over another, and not every file system can exchange two. So the old one goes
// aside first, and comes back if the new one cannot take its place.
void AtomicFolder::commit() {
  std::error_code ignored;
  const fs::path old = partial_.string() + ".old";
  const bool replaces = fs::exists(fs::symlink_status(path_, ignored));
  if (replaces && !fs::is_directory(path_, ignored))
    refuse("{} is a file, which no folder replaces", path_.string());
  fs::remove_all(old, ignored);
  // One sync for the whole file system takes far less time than one for each of many small files.
  if (syncfs(lock_.descriptor()) != 0 || (replaces && rename(path_.c_str(), old.c_str()) != 0))
    fail_to_write(path_);
  if (rename(partial_.c_str(), path_.c_str()) != 0) {
    const int cause = errno;
    fs::rename(old, path_, ignored);
    errno = cause;
    fail_to_write(path_);
  }
  fs::remove_all(old, ignored);
}

fs::path AtomicFolder::existing_partial(const fs::path& path) {
  fs::path partial = partial_for(path);
  if (std::error_code ignored; !fs::is_directory(partial, ignored))
    refuse("cannot write {}: all ranks must see the same output folder", path.string());
  return partial;
}

void write_bytes(const fs::path& path, std::span<const std::byte> bytes) {
  std::ofstream stream(path, std::ios::binary);
  stream.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  stream.close();
  if (!stream) fail_to_write(path);
}

void sync_to_disk(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  // Some file systems cannot sync a folder.
  const bool synced = file >= 0 && (fsync(file) == 0 || errno == EINVAL);
  if (file >= 0) close(file);
  if (!synced) fail_to_write(path);
}

void write_text(const fs::path& path, std::string_view text) {
  write_text(path, [&](std::ostream& stream) { stream << text; });
}

void write_text(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  AtomicFile file(path);
  std::ofstream stream(file.partial());
  write(stream);
  stream.close();
  if (!stream) fail_to_write(path);
  file.commit();
}

void make_output_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) refuse("cannot make the output folder {}: {}", folder.string(), error.message());
  if (access(folder.c_str(), W_OK) != 0) {
    refuse("cannot write to {}: {}", folder.string(), std::strerror(errno));
  }
}

fs::path without_detours(const fs::path& path) {
  std::error_code ignored;
  fs::path way;
  int missing = 0;  // folders at the end of the way
  for (const fs::path& part : path) {
    if (part == ".." && missing > 0) {
      way = way.parent_path();
      --missing;
    } else if (missing == 0 || part != ".") {
      missing += fs::exists(way /= part, ignored) ? 0 : 1;
    }
  }
  return way.empty() ? "." : way;
}

void require_ordinary(const fs::path& output) {
  std::error_code ignored;
  if (fs::exists(output, ignored) && !fs::is_regular_file(output, ignored)) {
    refuse("{} is a folder, a pipe or a device, which no output replaces", output.string());
  }
}

void require_absent(const fs::path& output) {
  std::error_code ignored;
  if (fs::exists(output, ignored)) {
    refuse("{} already exists; choose another place, or pass `overwrite`", output.string());
  }
}

}  // namespace ag
