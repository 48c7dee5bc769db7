#include "storage/open_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"

namespace ag::storage {
namespace {

[[noreturn]] void fail_to_scratch(const std::filesystem::path& folder) {
  throw std::system_error(errno, std::generic_category(),
                          "cannot write a scratch file in " + folder.string());
}

}  // namespace

OpenFile::OpenFile(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) refuse("{}: cannot open it: {}", path_.string(), std::strerror(errno));
}

OpenFile::OpenFile(const Scratch& scratch) : path_(scratch.folder) {
  std::string name = (path_ / ".anisogrid-scratch-XXXXXX").string();
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail_to_scratch(path_);
  unlink(name.c_str());
}

OpenFile::~OpenFile() { close(descriptor_); }

size_t OpenFile::read_some(int64_t offset, std::span<std::byte> bytes) const {
  size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = pread(descriptor_, &bytes[done], bytes.size() - done, offset + done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) refuse("{}: cannot read it: {}", path_.string(), std::strerror(errno));
    if (count > 0) done += count;
  }
  return done;
}

void OpenFile::read(int64_t offset, std::span<std::byte> bytes) const {
  if (read_some(offset, bytes) < bytes.size())
    refuse("{}: it is truncated, and ends before byte {}", path_.string(), offset + bytes.size());
}

void OpenFile::write(int64_t offset, std::span<const std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(descriptor_, &bytes[done], bytes.size() - done, offset + done);
    if (count < 0 && errno != EINTR) fail_to_scratch(path_);
    if (count > 0) done += count;
  }
}

std::shared_ptr<OpenFile> new_scratch_file() {
  return std::make_shared<OpenFile>(OpenFile::Scratch{std::filesystem::temp_directory_path()});
}

}  // namespace ag::storage
