#include "predict/file_errors.h"

#include "base/error.h"

namespace ag {

void FileErrors::guard(OpenFile& file, const std::function<void()>& body) {
  context_.stop.throw_if_requested();
  const std::string error = input_error_of(body);
  if (error.empty()) return;
  const std::scoped_lock lock(mutex_);
  if (file.failed.exchange(true)) return;
  file.record.error = error;
  if (!file.is_shared) context_.log.unmuted().note("error: " + error);
}

std::string FileErrors::agree_on_error(const OpenFile& file) {
  std::unique_lock lock(mutex_);
  const std::string own = file.record.error;
  lock.unlock();
  return std::ranges::max(context_.ranks.all_gather(own));
}

void FileErrors::share(std::span<BatchFile> files, std::span<const int> owners) const {
  std::map<size_t, std::string> errors;
  for (size_t i = 0; i < files.size(); ++i) {
    if (owners[i] == context_.ranks.rank() && !files[i].error.empty()) errors[i] = files[i].error;
  }
  for (const auto& of_rank : context_.ranks.all_gather(errors)) {
    for (const auto& [index, error] : of_rank) files[index].error = error;
  }
}

}  // namespace ag
