#include "predict/tile_plan.h"

namespace ag {
namespace {

bool has_room(const ModelLayout& compiled, const ModelLayout& wanted) {
  const auto level = [](const ModelLayout& model) { return model.cut ? model.cut->level : 0; };
  const std::array parts{&TileCapacity::whole, &TileCapacity::down, &TileCapacity::coarse, &TileCapacity::up};
  return level(compiled) == level(wanted) && std::ranges::all_of(parts, [&](Capacity TileCapacity::*part) {
           return std::ranges::equal((compiled.capacity.*part).all, (wanted.capacity.*part).all,
                                     std::greater_equal());
         });
}

// Whether the executors of one layout can run the tiles of another.
bool can_serve(const BatchLayout& compiled, const BatchLayout& wanted) {
  const auto kind = [](const BatchLayout& layout) {
    return std::tuple(layout.workers.count, layout.workers.executors, layout.workers.threads, layout.form);
  };
  return kind(compiled) == kind(wanted) && std::ranges::equal(compiled.models, wanted.models, has_room);
}

}  // namespace

size_t most_kept_bytes(const Device& device) {
  return std::min(device.host_memory() / 16, size_t{1} << 30U) / 4 * 3;
}

Executor::Member::Member(Backend& backend, const Model& model, Element precision, const ModelLayout& layout,
                         const Prediction::Form& form, Profiler* profiler)
    : runtime(backend, model.network(), precision, profiler),
      programs(runtime, layout.cut, layout.capacity, runtime.weights(), form),
      feeder(runtime, layout.capacity.largest_window(), 0) {
  runtime.write(runtime.weights(), model.parameters);
}

TilePlan::Task TilePlan::task_of(const LayoutRequest& request) {
  Task task{
      .needs = request.needs, .flips = request.flips, .tile = request.tile, .kept_bytes = request.kept_bytes};
  for (const BatchFile& file : request.files) {
    if (file.is_pending()) task.files += pack(std::tuple(file.shape, file.directions, file.volumes));
  }
  return task;
}

const std::vector<Tiling>& TilePlan::tilings_of(std::span<const Model> models) {
  for (const Model& model : models.subspan(tilings_.size())) tilings_.push_back(tiling_of(model.network()));
  return tilings_;
}

const BatchLayout& TilePlan::lay_out_for(LayoutRequest request, const Device& device,
                                         const Context& context) {
  if (task_ && request.needs.ignores_tiling) request.kept_bytes = most_kept_bytes(device);
  if (task_ == task_of(request)) return layout_;
  layout_ = lay_out(request, device, context);
  // Only now, since files that do not fit have failed meanwhile.
  task_ = task_of(request);
  return layout_;
}

std::deque<Executor>& TilePlan::executors(const LayoutRequest& request, const Device& device,
                                          Profiler* profiler) {
  if (!std::exchange(is_admitted_, true)) {
    for (const Model& model : request.models) device.admit(model.config, model.inputs, model.outputs);
  }
  if (!executors_.empty() && can_serve(compiled_, layout_)) return executors_;
  free_memory();
  results_.resize(layout_.workers.count);
  compiled_ = layout_;
  for (int i = 0; i < layout_.workers.executors; ++i) {
    Executor& executor = executors_.emplace_back();
    if (!device.is_gpu()) executor.own_backend = device.open_cpu(layout_.workers.threads);
    for (size_t m = 0; m < request.models.size(); ++m) {
      executor.members.emplace_back(device.is_gpu() ? device.backend() : *executor.own_backend,
                                    request.models[m], request.precisions[m], layout_.models[m], layout_.form,
                                    profiler);
    }
  }
  return executors_;
}

void TilePlan::free_memory() {
  executors_.clear();
  results_.clear();
}

}  // namespace ag
