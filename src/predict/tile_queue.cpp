#include "predict/tile_queue.h"

namespace ag {

void TileQueue::push(TileJob job) {
  const std::unique_lock lock = wait_until([&] { return std::ssize(jobs_) < capacity_; });
  jobs_.push_back(std::move(job));
  ++unfinished_jobs_;
  changed_.notify_all();
}

std::optional<TileJob> TileQueue::pop() {
  const std::unique_lock lock = wait_until([&] { return closed_ || !jobs_.empty(); });
  if (jobs_.empty()) return {};
  TileJob job = std::move(jobs_.front());
  jobs_.pop_front();
  changed_.notify_all();
  return job;
}

void TileQueue::mark_done() {
  change([&] { --unfinished_jobs_; });
}

void TileQueue::wait_until_done() {
  wait_until([&] { return unfinished_jobs_ == 0; });
}

void TileQueue::close() {
  change([&] { closed_ = true; });
}

void TileQueue::abort_on_exception(const std::function<void()>& body) {
  try {
    body();
  } catch (...) {
    change([&] { failure_ = failure_ ? failure_ : std::current_exception(); });
  }
}

void TileQueue::throw_if_aborted() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void TileQueue::change(const std::function<void()>& body) {
  const std::scoped_lock lock(mutex_);
  body();
  changed_.notify_all();
}

std::unique_lock<std::mutex> TileQueue::wait_until(const std::function<bool()>& holds) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || holds(); });
  if (failure_) std::rethrow_exception(failure_);
  return lock;
}

}  // namespace ag
