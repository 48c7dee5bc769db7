#include "base/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "base/error.h"

namespace ag {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void fail_to_write(const fs::path& path) {
  throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

// Without this, a power cut could leave the new name on a file whose contents never arrived.
bool sync_to_disk(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool synced = file >= 0 && fdatasync(file) == 0;
  if (file >= 0) close(file);
  return synced;
}

}  // namespace

void write_atomically(const fs::path& path, const std::function<void(const fs::path&)>& write) {
  const fs::path partial =
      path.parent_path() / fmt::format(".{}.{}.partial", path.filename().string(), getpid());
  try {
    write(partial);
    if (!sync_to_disk(partial)) fail_to_write(path);
    fs::rename(partial, path);
  } catch (...) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw;
  }
}

void write_text(const fs::path& path, std::string_view text) {
  write_atomically(path, [&](const fs::path& partial) {
    std::ofstream file(partial);
    if (!(file << text << std::flush)) fail_to_write(path);
  });
}

void make_output_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) refuse("cannot make the output folder {}: {}", folder.string(), error.message());
  if (access(folder.c_str(), W_OK) != 0) {
    refuse("cannot write to {}: {}", folder.string(), std::strerror(errno));
  }
}

void require_absent(const fs::path& output) {
  std::error_code ignored;
  if (fs::exists(output, ignored)) {
    refuse("{} already exists; choose another folder with -o, or pass --overwrite", output.string());
  }
}

}  // namespace ag
