#include "predict/predictor.h"

#include "base/error.h"
#include "base/parallel.h"
#include "base/profiler.h"
#include "data/resampling.h"
#include "data/samples.h"
#include "kernels/math/crop.h"
#include "model/held_model.h"
#include "model/model_grid.h"
#include "predict/batch_grids.h"
#include "predict/member_values.h"
#include "predict/tile_plan.h"

namespace ag {
namespace {

std::vector<AxisFlags> every_mirroring(const AxisFlags& axes) {
  std::vector<AxisFlags> mirrorings{{}};
  for (int axis = 0; axis < 3; ++axis) {
    for (size_t i = 0, count = mirrorings.size(); axes[axis] && i < count; ++i) {
      mirrorings.emplace_back(std::array(mirrorings[i]))[axis] = true;
    }
  }
  return mirrorings;
}

// Calls combine(value, its place in `to`) over a box of `from`, and undoes the mirroring.
template <class From, class To, class Combine>
void paste(const From* from, const Extent& extent, const Box& box, const AxisFlags& mirrored, To* to,
           const Extent& to_extent, const Combine& combine) {
  const auto place = [&](int axis, int position) {
    return mirrored[axis] ? box.extent[axis] - 1 - position : position;
  };
  const int length = box.extent[2];
  parallel_for(box.extent[0], [&](int64_t plane) {
    const auto z = static_cast<int>(plane);
    for (int y = 0; y < box.extent[1]; ++y) {
      const From* row = from + math::flat_index(extent, box.origin[0] + z, box.origin[1] + y, box.origin[2]);
      To* out = to + math::flat_index(to_extent, place(0, z), place(1, y), 0);
      if (mirrored[2]) {
        for (int x = 0; x < length; ++x) combine(row[x], out[length - 1 - x]);
      } else {
        for (int x = 0; x < length; ++x) combine(row[x], out[x]);
      }
    }
  });
}

// Of a box of the file's grid; empty if every voxel exists.
std::vector<uint8_t> mask_on_file_grid(const Model& model, const Volume& volume, const Scaling& scaling,
                                       const Box& box) {
  if (volume.survey.input.front().count == static_cast<double>(volume.voxels())) return {};
  std::vector<uint8_t> mask(voxel_count(box.extent), 1);
  const Pieces pieces(volume, box, model.normalization.precision_for(volume.survey, scaling));
  parallel_for(pieces.groups(), [&](int64_t group) {
    pieces.read(group, Parts::input, [&](const Box& piece, const Block& block) {
      if (block.mask.empty()) return;
      copy_box(block.mask.data(), piece.extent, {.extent = piece.extent}, mask.data(), box.extent,
               within(piece, box).origin, 1);
    });
  });
  return mask;
}

// In a rollout, each member of an ensemble goes on from its own predictions.
Volume seen_by_member(Volume volume, size_t member) {
  volume.rollout.member = static_cast<int>(member);
  return volume;
}

void forget_states(const RolloutStep& rollout, const Box& box, std::span<const Model> models) {
  if (rollout.is_last) return;
  const std::vector<double> missing(voxel_count(box.extent), NAN);
  for (int member = 0; member < std::ssize(models); ++member) {
    for (int c = 0; c < models.front().outputs; ++c)
      rollout.states->write(member, rollout.step, c, box, missing);
  }
}

// `values` has one or more planes of the mask's voxels.
template <class T>
void blank_outside(std::span<const uint8_t> mask, std::vector<T>& values, T nothing) {
  for (size_t first = 0; !mask.empty() && first < values.size(); first += mask.size()) {
    std::ranges::transform(mask, std::span(values).subspan(first), values.begin() + first,
                           [&](uint8_t exists, T value) { return exists != 0 ? value : nothing; });
  }
}

}  // namespace

std::vector<Model> open_models(const ModelRequest& request) {
  const auto open = [&](const anisogrid::Model& given) {
    Model model = open_given_model(given, request.overrides);
    model.config = model.config.with([&](Config& config) { enable_masks(config.data, request.samples); });
    return model;
  };
  std::vector<Model> models{open(request.model)};
  const auto purpose = [](const Model& model) {
    const DataConfig& data = model.config->data;
    return std::tuple(model.inputs, model.outputs, model.config->head(), data.input, data.mask, data.axes,
                      data.classes, data.lead, data.target_transform);
  };
  const auto stacking = [](const Model& model) {
    const DataConfig& data = model.config->data;
    return std::tuple(data.lags(), data.scalars, data.clock.value_or(std::vector<Clock>()),
                      model.coding().changes_input());
  };
  // All members are given the same tiles. Without data.orientation, it is not known whether a model of arrays
  // saw them as a model of scans does.
  const auto view = [](const Model& model) {
    const std::string& given = model.config->data.orientation;
    return std::tuple(given, model.seen_orientation(), given.empty() && model.is_anatomical);
  };
  for (const anisogrid::Model& member : request.ensemble) {
    models.push_back(open(member));
    if (purpose(models.back()) != purpose(models.front())) {
      refuse("`ensemble` {}: its input datasets, task or classes are not those of {}", model_name(member),
             model_name(request.model));
    }
    if (stacking(models.back()) != stacking(models.front())) {
      refuse(
          "`ensemble` {}: its data.history, data.scalars, data.clock or data.differences is not that of {}",
          model_name(member), model_name(request.model));
    }
    if (view(models.back()) != view(models.front())) {
      refuse(
          "`ensemble` {}: it may not see scans in the orientation that {} does; if both were trained in RAS, "
          "pass `overrides` data.orientation=RAS",
          model_name(member), model_name(request.model));
    }
    // Classes say what each output means. Without them, only the target does.
    const Config& first = models.front().config;
    if (first.head() != Head::softmax && models.back().config->data.target != first.data.target) {
      refuse(
          "`ensemble` {}: its data.target is not that of {}; if they are the same thing, pass `overrides` "
          "data.target=NAME",
          model_name(member), model_name(request.model));
    }
  }
  return models;
}

Predictor::Predictor(std::span<Model> models, const ModelRequest& request, const Device& device,
                     std::span<BatchFile> files, const TileNeeds& needs, TilePlan& plan,
                     const Context& context)
    : models_(models),
      tilings_(plan.tilings_of(models)),
      mirrorings_(every_mirroring(request.flips)),
      needs_(needs),
      decodes_members_(needs.spread || request.rollout > 0 ||
                       std::ranges::any_of(
                           models, [](const Model& model) { return model.coding().changes_predictions(); })),
      profiler_(context.profiler),
      plan_(plan) {
  const ProfileScope scope(profiler_, Phase::planning);
  for (const Model& model : models) precisions_.push_back(device.precision_for(model.config));
  find_model_grids(models, files, context.log);
  if (decodes_members_) needs_.voxel_bytes += MemberValues::voxel_bytes(models.front());
  const LayoutRequest wanted{models, precisions_,   files,
                             needs_, request.flips, forced_tile(request, models.front())};
  layout_ = plan.lay_out_for(wanted, device, context);
  for (Model& model : models) model.load_parameters();
  for (Executor& executor : plan.executors(wanted, device, profiler_)) free_executors_.push_back(&executor);
  if (const auto cut = std::ranges::find_if(
          layout_.models, [](const ModelLayout& model) { return !model.coarse_tiles.empty(); });
      cut != layout_.models.end()) {
    context.log.note(fmt::format("tiles: in three passes, with the model cut at level {}", cut->cut->level));
  }
  if (profiler_) profiler_->set_lanes(device.is_gpu() ? 1 : device.threads() / layout_.workers.threads);
}

TileResult& Predictor::result_of(int worker) { return plan_.result_of(worker); }

std::vector<Scaling> Predictor::scalings_of(const Volume& volume, const SurveyPlan& plan) const {
  std::vector<Scaling> scalings;
  for (size_t m = 0; m < models_.size(); ++m) {
    if (m == 0 || volume.rollout.step == 0) {
      scalings.push_back(models_[m].normalization.scaling_of(volume));
      continue;
    }
    Volume own = seen_by_member(volume, m);
    own.survey = survey_of(own, plan);
    scalings.push_back(models_[m].normalization.scaling_of(own));
  }
  return scalings;
}

std::shared_ptr<Executor> Predictor::take_executor() {
  std::unique_lock lock(mutex_);
  executor_freed_.wait(lock, [&] { return !free_executors_.empty(); });
  Executor* executor = free_executors_.back();
  free_executors_.pop_back();
  return {executor, [this](Executor* used) {
            const std::scoped_lock returning(mutex_);
            free_executors_.push_back(used);
            executor_freed_.notify_one();
          }};
}

AxisFlags Predictor::mirrored_axes(size_t model, const Volume& volume, const AxisFlags& flips) const {
  const AxisFlags against = axes_against(volume.directions, models_[model].config->data.direction);
  return {flips[0] != against[0], flips[1] != against[1], flips[2] != against[2]};
}

std::function<void(const Box&, Block&)> Predictor::reader_of(size_t model, const Volume& volume,
                                                             const Scaling& scaling) const {
  return [this, model, &volume, &scaling](const Box& box, Block& block) {
    const ProfileScope scope(profiler_, Phase::reading);
    models_[model].read(volume, scaling, box, Parts::input, block);
  };
}

int Predictor::cut_views(const BatchFile& file) const {
  const auto is_cut = [&](const ModelLayout& model) { return model.coarse_tiles.contains(file.shape); };
  return static_cast<int>(std::ranges::count_if(layout_.models, is_cut) * std::ssize(mirrorings_));
}

CoarseResults Predictor::coarse_results(const BatchFile& file, const Volume& volume,
                                        std::span<const Scaling> scalings, const Context& sharers,
                                        const std::function<void(const Box&)>& on_tile) {
  CoarseResults results(models_.size() * mirrorings_.size());
  for (size_t view = 0; view < results.size(); ++view) {
    const size_t m = view / mirrorings_.size();
    const ModelLayout& model = layout_.models[m];
    if (!model.coarse_tiles.contains(file.shape) || volume.survey.input.front().count == 0) continue;
    const auto compute = [&](const CoarseJob::Task& task) {
      const std::shared_ptr<Executor> executor = take_executor();
      const ProfileScope scope(profiler_, Phase::computing);
      Executor::Member& member = executor->members[m];
      member.runtime.backend().adopt_thread();
      task(member.programs.coarse(), member.feeder);
    };
    const Volume seen = on_model_grid(models_[m], seen_by_member(volume, m));
    const auto count_file_voxels = [&](const Box& tile) {
      if (on_tile) on_tile({.extent = Resampling{seen.extent, volume.extent}.size_of(tile.extent)});
    };
    const CoarseJob job{.element = precisions_[m],
                        .volume = seen.extent,
                        .periodic = tilings_[m].periodic,
                        .mirrored = mirrored_axes(m, volume, mirrorings_[view % mirrorings_.size()]),
                        .tiles = model.coarse_tiles.at(file.shape),
                        .workers = layout_.workers.count,
                        .threads = layout_.workers.threads,
                        .read = reader_of(m, seen, scalings[m]),
                        .compute = compute,
                        .on_tile = count_file_voxels};
    results[view] = run_coarse_passes(*model.cut, job, sharers.ranks, sharers.stop);
  }
  return results;
}

void Predictor::add_view(size_t model, double share, const Tile& tile, const CellArray& coarse,
                         const AxisFlags& mirrored, bool is_first, TileResult& result,
                         const Destination& planes) {
  const std::shared_ptr<Executor> executor = take_executor();
  const ProfileScope scope(profiler_, Phase::computing);
  Executor::Member& member = executor->members[model];
  member.runtime.backend().adopt_thread();
  Prediction& prediction = member.programs.last_for(tile, coarse);
  const Box computed = prediction.run(member.feeder.sample(result.block, {}, tile), !planes.first);
  const Box kept = within(tile.kept, computed);
  if (layout_.form.labels && !result.labels.empty()) {
    paste(prediction.labels().data(), computed.extent, kept, mirrored, result.labels.data(), kept.extent,
          [](float index, int16_t& label) { label = static_cast<int16_t>(index); });
  }
  const Scaling& units = models_[model].normalization.target;
  for (int c = 0; planes.first && c < models_[model].outputs; ++c) {
    const double scale = share * units.scale_of(c) / result.units.scale_of(c);
    const double offset = share * result.units.apply(c, units.undo(c, 0));
    const auto paste_plane = [&](const auto& combine) {
      paste(prediction.plane(c).data(), computed.extent, kept, mirrored,
            planes.first + c * voxel_count(planes.extent), planes.extent, combine);
    };
    if (scale == 1 && offset == 0 && is_first) {
      paste_plane([](float value, float& sum) { sum = value; });
    } else {
      paste_plane([=](float value, float& sum) {
        sum = (is_first ? 0 : sum) + static_cast<float>(value * scale + offset);
      });
    }
  }
}

// Sets the result's box to the sum of these models' views, each of which has that share. They must all see
// the volume on the grid that it has. Returns the box's mask.
std::vector<uint8_t> Predictor::add_models(Members members, double share, const Volume& volume,
                                           std::span<const Scaling> scalings, const CoarseResults& coarse,
                                           TileResult& result, float* whole_planes) {
  const auto [first, count] = members;
  const auto [z, y, x] = result.box.origin;
  const Destination planes =
      whole_planes ? Destination{whole_planes + math::flat_index(volume.extent, z, y, x), volume.extent}
                   : Destination{result.planes.empty() ? nullptr : result.planes.data(), result.box.extent};
  std::vector<uint8_t> mask;
  auto next_coarse = coarse.begin() + static_cast<ptrdiff_t>(first * mirrorings_.size());
  for (size_t m = first; m < first + count; ++m) {
    for (const AxisFlags& flips : mirrorings_) {
      const AxisFlags axes = mirrored_axes(m, volume, flips);
      const CellArray& cells = *next_coarse++;
      const Tiling tiling = cells.bytes.empty() ? tilings_[m] : tiling_of(layout_.models[m].cut->up);
      const Tile view = tiling.around(mirrored_box(result.box, volume.extent, axes), volume.extent);
      read_window(view, volume.extent, axes, result.block, reader_of(m, volume, scalings[m]));
      const bool is_first = m == first && flips == AxisFlags{};
      if (is_first && !result.block.mask.empty()) {
        mask.resize(voxel_count(result.box.extent));
        copy_box(result.block.mask.data(), view.window.extent, view.kept, mask.data(), view.kept.extent, {},
                 1, axes);
      }
      add_view(m, share, view, cells, axes, is_first, result, planes);
    }
  }
  return mask;
}

// The same for models that each work on its own grid. The volume and the box are on the file's. A result
// without planes gets its labels.
std::vector<uint8_t> Predictor::add_resampled_models(Members members, double share, const Volume& volume,
                                                     std::span<const Scaling> scalings,
                                                     const CoarseResults& coarse, TileResult& result) {
  const int outputs = models_.front().outputs;
  std::vector<float> more(members.count > 1 ? result.planes.size() : 0);
  for (size_t m = members.first; m < members.first + members.count; ++m) {
    const Volume seen = on_model_grid(models_[m], volume);
    const auto compute = [&](const Box& box) {
      TileResult own{.box = box, .units = result.units};
      resize_afresh(own.planes, outputs * voxel_count(box.extent));
      std::swap(own.block, result.block);
      blank_outside(add_models({m, 1}, share, seen, scalings, coarse, own), own.planes, NAN);
      std::swap(own.block, result.block);
      return std::move(own.planes);
    };
    const OutputsOnFile on_file(seen.resampling.value_or(Resampling{volume.extent, volume.extent}),
                                result.box, outputs, compute);
    const ProfileScope scope(profiler_, Phase::writing);
    if (result.planes.empty()) {
      on_file.label(result.box, result.labels);
    } else {
      on_file.fill(result.box, m == members.first ? result.planes : more);
    }
    if (m > members.first) std::ranges::transform(result.planes, more, result.planes.begin(), std::plus());
  }
  const ProfileScope scope(profiler_, Phase::reading);
  return mask_on_file_grid(models_.front(), volume, scalings.front(), result.box);
}

bool Predictor::resamples(const Volume& volume) const {
  return std::ranges::any_of(
      models_, [&](const Model& model) { return resampling_for(model, file_grid_of(volume)).changes(); });
}

// Whether the planes of a tile that is not resampled are wanted just as the network gives them.
bool Predictor::are_final(const Volume& volume, const TileResult& result) const {
  const bool has_labels = needs_.labels ? layout_.form.labels : layout_.form.head == Head::linear;
  return has_labels && needs_.overlap == 0 && result.units.scale.empty() &&
         volume.survey.input.front().count == static_cast<double>(volume.voxels());
}

std::vector<uint8_t> Predictor::average(Members members, const Volume& volume,
                                        std::span<const Scaling> scalings, const CoarseResults& coarse,
                                        TileResult& result, float* whole_planes) {
  const bool is_resampled = resamples(volume);
  if (is_resampled || !are_final(volume, result)) whole_planes = nullptr;
  const int64_t values = voxel_count(result.box.extent) * models_.front().outputs;
  const bool has_planes = is_resampled ? needs_.holds_resampled_planes(models_.size())
                                       : layout_.form.planes && !layout_.form.may_skip_planes;
  resize_afresh(result.planes, has_planes && !whole_planes ? values : 0);
  const double share = 1 / static_cast<double>(members.count * mirrorings_.size());
  return is_resampled ? add_resampled_models(members, share, volume, scalings, coarse, result)
                      : add_models(members, share, volume, scalings, coarse, result, whole_planes);
}

void Predictor::decode_members(const Volume& volume, std::span<const Scaling> scalings,
                               const CoarseResults& coarse, TileResult& result) {
  const Scaling units = result.units;
  MemberValues values(needs_.spread);
  for (size_t m = 0; m < models_.size(); ++m) {
    const std::optional<Volume> own =
        m > 0 && volume.rollout.states ? std::optional(seen_by_member(volume, m)) : std::nullopt;
    result.units = models_[m].normalization.target;
    blank_outside(average({m, 1}, own ? *own : volume, scalings, coarse, result), result.planes, NAN);
    values.add(models_[m], own ? *own : volume, result);
  }
  result.units = units;
  values.finish(result);
}

void Predictor::predict(const Volume& volume, std::span<const Scaling> scalings, const CoarseResults& coarse,
                        const Box& tile, TileResult& result, float* whole_planes) {
  result.box = grown(tile, needs_.overlap, volume.extent);
  const Scaling& target = models_.front().normalization.predicted();
  result.units = target.needs_float64() ? target : Scaling();
  const int64_t voxels = voxel_count(result.box.extent);
  resize_afresh(result.labels, needs_.labels ? voxels : 0);
  // As at the first steps of a series, which lack their history.
  if (volume.survey.input.front().count == 0) {
    forget_states(volume.rollout, result.box, models_);
    result.planes.assign(layout_.form.planes ? voxels * models_.front().outputs : 0, NAN);
    result.spread.assign(needs_.spread ? result.planes.size() : 0, NAN);
    return static_cast<void>(std::ranges::fill(result.labels, kNoLabel));
  }
  if (decodes_members_) return decode_members(volume, scalings, coarse, result);
  const std::vector<uint8_t> mask =
      average({0, models_.size()}, volume, scalings, coarse, result, whole_planes);
  if (needs_.labels && !result.planes.empty() && (!layout_.form.labels || resamples(volume)))
    label_likeliest(result.planes, result.labels);
  blank_outside(mask, result.planes, NAN);
  blank_outside(mask, result.labels, kNoLabel);
}

}  // namespace ag
