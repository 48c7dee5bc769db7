// Bad input fails only the file that it is in, and the batch goes on with the others.
#pragma once

#include <mutex>

#include "predict/open_volume.h"

namespace ag {

// Records the first error of each file, and makes the errors known to all ranks.
class FileErrors {
 public:
  explicit FileErrors(const Context& context) : context_(context) {}

  // Runs `body`, and fails the file if that throws an InputError. Any thread may call this. The error is
  // logged at once unless the file is shared, in which case the ranks first have to agree on one. Throws
  // before `body` if the caller has asked to stop.
  void guard(OpenFile& file, const std::function<void()>& body);

  // The error that some rank has met in a shared file, or an empty string. All ranks call this together, and
  // get the same answer.
  std::string agree_on_error(const OpenFile& file);

  // Copies the error of each file from the rank that owns it to all others. All ranks call this together,
  // after their workers have ended.
  void share(std::span<BatchFile> files, std::span<const int> owners) const;

 private:
  const Context& context_;
  std::mutex mutex_;  // guards the errors of open files
};

}  // namespace ag
