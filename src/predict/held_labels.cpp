#include "predict/held_labels.h"

#include <atomic>

#include "base/pack.h"
#include "model/object_rule.h"

namespace ag {
namespace {

Grid grid_of(const HeldLabelsRequest& request) {
  return request.volume.file_grid(request.model.config->model.periodic());
}

class CleanedLabels final : public HeldLabels {
 public:
  CleanedLabels(const HeldLabelsRequest& request, ComponentRule rule)
      : request_(request), rule_(std::move(rule)), tiles_(request.tiles.count()) {}

  std::string encode(const Box& tile, const TileResult& result) const override {
    return pack(PackedRuns(find_runs(result.labels, result.box, background()), tile));
  }

  void add(int64_t index, std::string_view encoded) override {
    tiles_[index] = unpack<PackedRuns>(encoded);
    if ((bytes_ += tiles_[index].bytes()) > request_.most_bytes) refuse_volume();
  }

  void settle() override {
    try {
      apply_clean_up(rule_, tiles_, grid_of(request_), request_.most_bytes - bytes_);
    } catch (const TooManyComponents&) {
      refuse_volume();
    }
  }

  void fill(int64_t index, TileResult& result) const override {
    const Partition& partition = request_.tiles;
    const Box box = result.box = grown(partition.at(index), request_.overlap, partition.volume);
    result.labels.assign(voxel_count(box.extent), static_cast<int16_t>(background()));
    const auto first = [&](int axis) { return box.origin[axis] / partition.size[axis]; };
    const auto last = [&](int axis) {
      return (box.origin[axis] + box.extent[axis] - 1) / partition.size[axis];
    };
    const Extent counts = partition.counts();
    for (int64_t z = first(0); z <= last(0); ++z) {
      for (int64_t y = first(1); y <= last(1); ++y) {
        for (int64_t x = first(2); x <= last(2); ++x)
          tiles_[(z * counts[1] + y) * counts[2] + x].paint(box, result.labels);
      }
    }
  }

 private:
  int background() const { return request_.model.config->data.background_index(); }

  [[noreturn]] void refuse_volume() const {
    refuse(
        "{}: its predicted labels have too many components to clean up; raise `memory`, or pass `overrides` "
        "predict.clean_up=none",
        request_.volume.name);
  }

  HeldLabelsRequest request_;
  ComponentRule rule_;
  std::vector<PackedRuns> tiles_;
  std::atomic<size_t> bytes_ = 0;
};

class FoundObjects final : public HeldLabels {
 public:
  explicit FoundObjects(const HeldLabelsRequest& request)
      : request_(request),
        finder_(object_rule_for(request.model, request.volume, request.volume.extent), grid_of(request),
                request.most_bytes) {
    if (request.overlap > 0) throw std::logic_error("objects are found in tiles that overlap");
  }

  std::string encode(const Box& tile, const TileResult& result) const override {
    return pack(finder_.parts_of(sure_interiors_and_rims(result.planes), tile));
  }

  void add(int64_t /*index*/, std::string_view encoded) override {
    within_memory([&] { finder_.add(unpack<std::vector<ObjectFinder::Part>>(encoded)); });
  }

  void settle() override {
    within_memory([&] { objects_ = std::move(finder_).finish(); });
  }

  void fill(int64_t index, TileResult& result) const override {
    result.box = request_.tiles.at(index);
    result.objects = objects_.numbers_in(result.box);
  }

 private:
  void within_memory(const std::function<void()>& body) const {
    try {
      body();
    } catch (const TooManyComponents&) {
      refuse("{}: its objects do not fit in memory; raise `memory`", request_.volume.name);
    }
  }

  HeldLabelsRequest request_;
  ObjectFinder finder_;
  ObjectMap objects_;
};

}  // namespace

std::unique_ptr<HeldLabels> hold_to_clean_up(const HeldLabelsRequest& request, const ComponentRule& rule) {
  return std::make_unique<CleanedLabels>(request, rule);
}

std::unique_ptr<HeldLabels> hold_to_find_objects(const HeldLabelsRequest& request) {
  return std::make_unique<FoundObjects>(request);
}

}  // namespace ag
