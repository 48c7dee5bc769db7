// Keeps what a call has prepared, for later calls with the same models. Opening them, planning, and the first
// touch of the plan's memory would take longer than predicting a small array does.
#pragma once

#include <list>
#include <mutex>

#include "base/parallel.h"
#include "predict/predictor.h"
#include "storage/spare_arrays.h"

namespace ag {

struct Preparation;

// Any thread may use it.
class PlanCache {
 public:
  PlanCache();
  ~PlanCache();

  // Null if there is none for the request. A call has its preparation to itself.
  std::unique_ptr<Preparation> take(const ModelRequest& request);
  void put(std::unique_ptr<Preparation> preparation);

  storage::SpareArrays& spare_arrays() { return *spare_arrays_; }

  // A forked child has none of the executors' threads, so it can neither use them nor wait for them to end.
  bool is_from_parent_process() const;

 private:
  int process_;
  std::shared_ptr<storage::SpareArrays> spare_arrays_ = std::make_shared<storage::SpareArrays>();
  std::mutex mutex_;
  std::list<std::unique_ptr<Preparation>> idle_;  // the latest first
};

// The models, device and plan of one call: from the request's cache if it has them, and back there at the
// end.
class PreparedCall {
 public:
  PreparedCall(const ModelRequest& request, const Context& context);
  ~PreparedCall();

  // As open_models() gives them. They must not be changed, except to load their parameters.
  std::vector<Model>& models();

  // It is opened when this is first called, which all ranks must do together.
  const Device& device();

  TilePlan& plan();

  // For the ThreadScope of the calling thread.
  ThreadPool* pool();

  storage::SpareArrays& spare_arrays() { return cache_ ? cache_->spare_arrays() : no_spare_arrays_; }

 private:
  const ModelRequest& request_;
  const Context& context_;
  PlanCache* cache_;  // null if nothing is to be kept
  std::unique_ptr<Preparation> preparation_;
  storage::SpareArrays no_spare_arrays_;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace ag
