// The queue between the thread that opens a batch's files and the workers that predict their tiles.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "predict/open_volume.h"

namespace ag {

struct TileJob {
  std::shared_ptr<OpenVolume> volume;
  int64_t tile;
  std::shared_ptr<const CoarseResults> coarse;  // freed after the volume's last tile
};

// Once the queue has been aborted, every call that would wait throws the exception that aborted it.
class TileQueue {
 public:
  explicit TileQueue(int capacity) : capacity_(capacity) {}

  // Waits for room.
  void push(TileJob job);

  // Waits for a job. Returns none once the queue is closed and empty.
  std::optional<TileJob> pop();

  // A worker calls this when it has finished a job that it popped.
  void mark_done();

  // Waits until every job pushed so far has been marked as done.
  void wait_until_done();

  // Says that no more jobs will come.
  void close();

  // Runs `body`, and aborts the queue if it throws. The first exception is the one that is kept.
  void abort_on_exception(const std::function<void()>& body);

  void throw_if_aborted();

 private:
  void change(const std::function<void()>& body);
  std::unique_lock<std::mutex> wait_until(const std::function<bool()>& holds);

  int capacity_;
  std::mutex mutex_;  // guards all that follows
  std::condition_variable changed_;
  std::deque<TileJob> jobs_;
  int unfinished_jobs_ = 0;
  bool closed_ = false;
  std::exception_ptr failure_;
};

}  // namespace ag
