#include "predict/plan_cache.h"

#include <unistd.h>

#include "kernels/threads/thread_pool.h"
#include "predict/tile_plan.h"

namespace ag {
namespace {

constexpr size_t kMostPreparations = 16;

std::vector<std::shared_ptr<const HeldModel>> held_models_of(const ModelRequest& request) {
  std::vector held{request.model.held};
  for (const anisogrid::Model& member : request.ensemble) held.push_back(member.held);
  return held;
}

// All else that open_models() and open_device() depend on.
std::string settings_of(const ModelRequest& request) {
  const auto has_mask = [](const anisogrid::Sample& sample) { return sample.mask.has_value(); };
  const auto& [device, threads, memory, simd] = request.device;
  return pack(std::tuple(request.overrides, request.samples.empty(),
                         std::ranges::any_of(request.samples, has_mask), device, threads, memory, simd));
}

// A model's file may change between calls, ranks must all do the same, and a profile is of a whole call.
PlanCache* usable_cache(const ModelRequest& request, const Context& context) {
  const bool is_usable = request.cache && !request.cache->is_from_parent_process() &&
                         std::ranges::count(held_models_of(request), nullptr) == 0 &&
                         context.ranks.size() == 1 && !context.profiler;
  return is_usable ? request.cache.get() : nullptr;
}

}  // namespace

struct Preparation {
  explicit Preparation(const ModelRequest& request)
      : settings(settings_of(request)), models(open_models(request)) {
    for (const std::shared_ptr<const HeldModel>& held : held_models_of(request)) sources.emplace_back(held);
  }

  bool is_orphaned() const { return std::ranges::any_of(sources, &std::weak_ptr<const HeldModel>::expired); }

  size_t bytes() const {
    size_t sum = plan.bytes();
    for (const Model& model : models) sum += sizeof(float) * model.parameters.size();
    return sum;
  }

  std::vector<std::weak_ptr<const HeldModel>> sources;
  std::string settings;
  std::vector<Model> models;
  std::optional<Device> device;
  TilePlan plan;
  ThreadPool pool;
};

PlanCache::PlanCache() : process_(getpid()) {}

bool PlanCache::is_from_parent_process() const { return process_ != getpid(); }

PlanCache::~PlanCache() {
  if (!is_from_parent_process()) return;
  for (std::unique_ptr<Preparation>& preparation : idle_) std::ignore = preparation.release();
}

std::unique_ptr<Preparation> PlanCache::take(const ModelRequest& request) {
  const std::string settings = settings_of(request);
  const auto held = held_models_of(request);
  const std::scoped_lock lock(mutex_);
  idle_.remove_if(std::mem_fn(&Preparation::is_orphaned));
  const auto found = std::ranges::find_if(idle_, [&](const std::unique_ptr<Preparation>& preparation) {
    return preparation->settings == settings &&
           std::ranges::equal(preparation->sources, held, {}, &std::weak_ptr<const HeldModel>::lock);
  });
  if (found == idle_.end()) return nullptr;
  std::unique_ptr<Preparation> taken = std::move(*found);
  idle_.erase(found);
  return taken;
}

void PlanCache::put(std::unique_ptr<Preparation> preparation) {
  const size_t most_bytes = most_kept_bytes(*preparation->device);
  spare_arrays_->set_capacity(most_bytes / 3);
  if (preparation->bytes() > most_bytes) preparation->plan.free_memory();
  const std::scoped_lock lock(mutex_);
  idle_.push_front(std::move(preparation));
  size_t count = 0;
  size_t bytes = 0;
  idle_.remove_if([&](const std::unique_ptr<Preparation>& kept) {
    return ++count > kMostPreparations || (bytes += kept->bytes()) > most_bytes;
  });
}

PreparedCall::PreparedCall(const ModelRequest& request, const Context& context)
    : request_(request), context_(context), cache_(usable_cache(request, context)) {
  if (cache_) preparation_ = cache_->take(request);
  if (!preparation_) preparation_ = std::make_unique<Preparation>(request);
}

// What a failure has left may be half made.
PreparedCall::~PreparedCall() {
  if (cache_ && preparation_->device && std::uncaught_exceptions() == exceptions_)
    cache_->put(std::move(preparation_));
}

std::vector<Model>& PreparedCall::models() { return preparation_->models; }
TilePlan& PreparedCall::plan() { return preparation_->plan; }
ThreadPool* PreparedCall::pool() { return &preparation_->pool; }

const Device& PreparedCall::device() {
  std::optional<Device>& device = preparation_->device;
  if (!device) return device.emplace(open_device(request_.device, context_));
  device->hand_over(context_.log);
  return *device;
}

}  // namespace ag
