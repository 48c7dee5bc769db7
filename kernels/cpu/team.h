// The threads and scratch memory that CPU kernels share.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "kernels/api/backend.h"
#include "kernels/threads/thread_pool.h"

namespace ag::cpu {

Buffer allocate_pages(size_t bytes);

// Floats whose number only grows. Kernels reserve when they are bound, so a step allocates nothing.
class Scratch {
 public:
  void reserve(size_t floats);
  float* data() const { return static_cast<float*>(buffer_.get()); }

 private:
  Buffer buffer_;
  size_t floats_ = 0;
};

// A sum is split into at most this many parts, by the problem's size alone, and the parts are added in order.
// That is why the thread count never changes a result.
inline constexpr int kMostTasks = 256;

class Team {
 public:
  Team(int threads, OpenMpParallel borrowed) : own_(static_cast<size_t>(threads)), pool_(borrowed) {}

  int threads() const { return static_cast<int>(own_.size()); }

  void reserve(size_t shared_floats, size_t floats_per_thread);
  float* shared() const { return shared_.data(); }

  // Calls body(task, scratch) for every task, with denormals flushed to zero. Neighbouring tasks tend to run
  // on one thread, and `scratch` is that thread's own.
  template <class Body>
  void run(int64_t tasks, const Body& body) const {
    run_tasks(tasks, std::cref(body));
  }

 private:
  void run_tasks(int64_t tasks, const std::function<void(int64_t, float*)>& body) const;

  Scratch shared_;
  std::vector<Scratch> own_;
  mutable ThreadPool pool_;
};

struct Range {
  int64_t begin;
  int64_t end;
};

// Part `part` of `parts` nearly equal parts of [0, count).
inline Range part_of(int64_t count, int64_t parts, int64_t part) {
  return {count * part / parts, count * (part + 1) / parts};
}

// How many tasks to make of `count` items, when fewer than `grain` are not worth a task.
inline int64_t task_count(int64_t count, int64_t grain) {
  return std::clamp<int64_t>(count / grain, 1, kMostTasks);
}

}  // namespace ag::cpu
