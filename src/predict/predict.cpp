#include "predict/predict.h"

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "config/writer.h"
#include "data/files.h"
#include "data/formats.h"
#include "kernels/math/random.h"
#include "model/held_model.h"
#include "predict/batch.h"
#include "predict/cleaner.h"
#include "predict/disk_space.h"
#include "predict/measurements.h"
#include "predict/output_names.h"
#include "predict/plan_cache.h"
#include "storage/digest.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnreadable = "it cannot be read";

// Of all that decides the values in an output, apart from its input.
uint64_t digest_of(std::span<const Model> models, const PredictRequest& request, const OutputFormat& format) {
  uint64_t digest = 0;
  const auto add = [&](const auto& values) {
    digest = storage::add_to_digest(digest, std::as_bytes(std::span(values)));
  };
  for (const Model& model : models) {
    Config config = model.config;
    config.data.train = config.data.validation = {};
    config.train.start_from.reset();
    config.tile.reset();
    // Outputs store this digest, so a key that leaves the network as it would be without it does not count.
    std::vector<ConfigLine> lines = lines_of(config, ".");
    std::erase_if(lines, [&](const ConfigLine& line) {
      return (line.key == "model.stage" && config.model.stage == StageKind::residual) ||
             (line.key == "model.stem" && !config.model.has_stem());
    });
    add(format_lines(lines));
    add(model.parameters);
    digest = model.normalization.add_to_digest(digest);
  }
  add(request.flips);
  if (format.rollout > 0 || format.spread) add(std::array{format.rollout, format.spread ? 1 : 0});
  add(std::array{request.output.labels_only ? -1
                                            : static_cast<int>(request.output.number_for(models.front()))});
  return digest;
}

uint64_t with_volume(uint64_t digest, const Volume& volume, const DataConfig& data) {
  // The coordinates decide which way the model saw the file, and when a forecast is for.
  for (const char axis :
       std::string_view(volume.frame == 0 && (data.direction || data.lead > 0) ? "tzyx" : "")) {
    if (const Coordinate* coordinate = volume.open()->coordinate(axis)) {
      digest = storage::add_to_digest(digest, std::as_bytes(std::span(coordinate->positions())));
      digest = storage::add_to_digest(digest, std::as_bytes(std::span(coordinate->units())));
      digest += coordinate->direction() == Direction::descending ? 1 : 0;
    }
  }
  // An output has its input's affine, which also decides how the model saw it.
  if (const auto affine =
          volume.frame == 0 ? volume.open()->first_input().dataset().affine() : std::nullopt) {
    const storage::Affine in_mm = affine->in_unit(1000);
    digest = storage::add_to_digest(digest, std::as_bytes(std::span(in_mm.steps)));
    digest = storage::add_to_digest(digest, std::as_bytes(std::span(in_mm.origin)));
  }
  const Spacing spacing = volume.stored_spacing.value_or(Spacing{});
  digest = storage::add_to_digest(digest, std::as_bytes(std::span(volume.extent)));
  return math::derive_key(storage::add_to_digest(digest, std::as_bytes(std::span(spacing))),
                          volume.survey.input_digest);
}

// A rollout also reads forcings at steps that no volume starts from, where the state is yet to be predicted.
// Such a file counts as other data once it has changed at all.
uint64_t first_input_digest(const BatchFile& file) {
  if (!file.has_forcing || file.rollout_steps == 1) return 0;
  const std::string stamps = pack(file.stamps);
  return storage::add_to_digest(0, std::as_bytes(std::span(stamps)));
}

// Whether a float of that type has under two steps to a deviation of the target, or cannot reach it.
bool is_too_coarse(storage::Number number, const Scaling& target) {
  const double precision = number == storage::Number::float16 ? 0x1p-11 : 0x1p-24;
  for (int c = 0; number != storage::Number::float64 && c < std::ssize(target.scale); ++c) {
    if (target.needs_float64(c) && (std::abs(target.offset[c]) * precision > target.scale[c] / 2 ||
                                    !std::isnormal(static_cast<float>(16 * target.scale[c])))) {
      return true;
    }
  }
  return false;
}

void check_format(const OutputFormat& format, const Model& model) {
  const Head head = model.config->head();
  if (head == Head::linear && (format.labels_only || format.number == storage::Number::uint8)) {
    refuse("{} is for models that classify, and this one regresses",
           format.labels_only ? "`labels_only`" : "`dtype` uint8");
  }
  if (head == Head::linear && format.probabilities)
    refuse("`probabilities` is for models that classify, and this one regresses");
  if (format.number && is_too_coarse(*format.number, model.normalization.predicted())) {
    refuse("`dtype` {} would round away what this model predicts; leave it out",
           storage::kNumberNames.at(static_cast<size_t>(*format.number)));
  }
  if (format.labels_only && format.number_for(model) != storage::Number::float32)
    refuse("`dtype` has no effect with `labels_only`");
}

bool is_there(const fs::path& output) {
  std::error_code ignored;
  return fs::exists(output, ignored);
}

// Why the existing ones of a file's outputs are not those of this model and this input; empty if they are.
std::string_view mismatch_of(std::vector<fs::path> outputs, const BatchFile& file, Provenance made,
                             const Reading& reading) {
  std::erase_if(outputs, std::not_fn(is_there));
  const auto all_pass = [&](const auto& test) {
    return std::ranges::all_of(outputs, [&](const fs::path& output) { return test(output, made); });
  };
  bool same_model = false;
  if (!input_error_of([&] { same_model = all_pass(has_model_of); }).empty()) return kUnreadable;
  if (!same_model) return "it was made by another model, or with other options";
  made.input_digest = first_input_digest(file);
  const auto source = reopen(file.path, file.stamps, reading);
  for (int frame = 0; frame < file.volumes; ++frame) {
    Volume volume = volume_of(source, frame, reading.config.data);
    volume.survey = survey_of(volume, {});
    made.input_digest = with_volume(made.input_digest, volume, reading.config.data);
  }
  return all_pass(has_input_of) ? "" : "it was made from other data";
}

// Returns, for each file, whether its outputs may be replaced.
std::vector<uint8_t> settle_existing(PredictedFiles& batch, const PredictRequest& request,
                                     const std::function<Provenance()>& provenance, const Reading& reading,
                                     const Context& context) {
  std::vector<size_t> existing;
  for (size_t i = 0; i < batch.files.size(); ++i) {
    if (batch.files[i].is_pending() && std::ranges::any_of(batch.outputs_of(i), is_there))
      existing.push_back(i);
  }
  const auto first_existing = [&](size_t index) {
    return is_there(batch.outputs[index]) ? batch.outputs[index] : batch.extras[index];
  };
  for (size_t i = 0; request.overwrite && i < existing.size(); ++i)
    std::ranges::for_each(batch.outputs_of(existing[i]), require_no_data);
  std::vector<uint8_t> may_replace(batch.files.size(), request.overwrite ? 1 : 0);
  if (!request.skip_existing) {
    if (existing.empty() || request.overwrite) return may_replace;
    refuse("{} already exists; choose another folder with `folder`, or pass `overwrite` or `skip_existing`",
           first_existing(existing.front()).string());
  }
  const Provenance made = existing.empty() ? Provenance() : provenance();
  const size_t ranks = context.ranks.size();
  const size_t rank = context.ranks.rank();
  parallel_for(std::ssize(existing), [&](int64_t index) {
    if (existing[index] % ranks != rank) return;
    BatchFile& file = batch.files[existing[index]];
    const std::vector<fs::path> outputs = batch.outputs_of(existing[index]);
    file.error = input_error_of([&] {
      const std::string_view mismatch = mismatch_of(outputs, file, made, reading);
      // If one of the two is right and the other is missing, both are written.
      file.skipped = mismatch.empty() && std::ranges::all_of(outputs, is_there);
      if (!mismatch.empty() && !request.overwrite) {
        refuse("{} exists, but {}; {}", first_existing(existing[index]).string(), mismatch,
               mismatch == kUnreadable ? "remove it" : "add `overwrite` to replace it");
      }
    });
  });
  context.ranks.complete(batch.files);
  for (const size_t index : existing) {
    may_replace[index] = 1;
    if (!batch.files[index].error.empty()) context.log.note("error: " + batch.files[index].error);
  }
  const auto skipped = std::ranges::count_if(batch.files, &BatchFile::skipped);
  if (skipped > 0) context.log.note(fmt::format("skipping {}, already predicted", count_of(skipped, "file")));
  return may_replace;
}

// Null for a rank that must send its chunks to the file's home.
SinkMaker sink_maker(PredictedFiles& batch, size_t index, bool is_home, bool may_replace,
                     storage::SpareArrays& spare_arrays) {
  const storage::Format* format = batch.formats[index].file;
  if (!is_home && (format == nullptr || format->join == nullptr)) return nullptr;
  return [=, &batch, &spare_arrays](const storage::Geometry& geometry, bool is_extra) {
    if (format == nullptr) {
      batch.input_axes[index] = geometry.input_axes;
      return storage::create_memory_sink(batch.arrays[index], spare_arrays);
    }
    const fs::path& output = (is_extra ? batch.extras : batch.outputs)[index];
    if (!is_home) return format->join(output, geometry);
    make_output_folder(output.parent_path());
    std::unique_ptr<storage::ArraySink> sink = format->create(output, geometry);
    // Another process may have written it since the batch began.
    if (!may_replace) require_absent(output);
    return sink;
  };
}

// What the batch's outputs need of each tile, and the memory that they take beside the tiles.
TileNeeds needs_of(const PredictedFiles& batch, const Model& model) {
  TileNeeds needs{.planes = false, .labels = model.config->head() == Head::softmax, .ignores_tiling = true};
  for (size_t i = 0; i < batch.files.size(); ++i) {
    if (!batch.files[i].is_pending()) continue;
    size_t voxel_bytes = 0;
    for (const OutputDataset& dataset : output_datasets(model, batch.formats[i])) {
      needs.planes |= dataset.channels > 0;
      voxel_bytes += dataset.voxel_bytes();
    }
    // A tile's chunks are copied once on their way to the file, and may not compress.
    needs.voxel_bytes = std::max(needs.voxel_bytes, 2 * voxel_bytes);
    if (!batch.arrays.empty())
      needs.reserved_bytes += static_cast<size_t>(batch.files[i].pending_voxels()) * voxel_bytes;
  }
  return needs;
}

// For the images that wait, in the files in hand, until they can be written from start to end.
size_t sink_memory_for(const PredictedFiles& batch, const Model& model, const Device& device) {
  constexpr double kPadding = 1.5;  // of chunks at the edges
  double largest = 0;
  double all = 0;
  for (size_t i = 0; i < batch.files.size(); ++i) {
    if (!batch.formats[i].holds_one_image()) continue;
    double bytes = 0;
    for (const OutputDataset& dataset : output_datasets(model, batch.formats[i]))
      bytes += kPadding * batch.files[i].pending_voxels() * static_cast<double>(dataset.voxel_bytes());
    largest = std::max(largest, bytes);
    all += bytes;
  }
  return static_cast<size_t>(
      std::min({all, largest * (2 * device.threads() + 3), static_cast<double>(device.host_memory()) / 8}));
}

class WriteFile final : public FileTask {
 public:
  // Without `make_sink`, it only encodes.
  WriteFile(SinkMaker make_sink, const Model& model, const OutputFormat& format, Provenance made,
            SinkMemory& memory)
      : make_sink_(std::move(make_sink)),
        model_(model),
        format_(format),
        made_(std::move(made)),
        memory_(memory) {}

  std::unique_ptr<VolumeTask> start(const Volume& volume, const Partition& tiles) override {
    if (!encoder_) encoder_.emplace(*volume.open(), model_, format_, tiles.size);
    if (make_sink_ && !file_) file_.emplace(make_sink_, *volume.open(), model_, *encoder_, memory_);
    if (volume.rollout.step == 0)
      made_.input_digest = with_volume(made_.input_digest, volume, model_.config->data);
    const auto input = volume.open();
    const auto [sample, step] = input->frame_of(volume.frame);
    return std::make_unique<WriteVolume>(*this,
                                         OutputFrame{sample, input->stored_step(step), volume.rollout.step});
  }

  void finish() override { file_->commit(made_); }

 private:
  struct WriteVolume final : VolumeTask {
    WriteVolume(WriteFile& task, const OutputFrame& own_frame) : file(task), frame(own_frame) {}

    float* whole_planes() override { return file.file_ ? file.file_->planes_in_memory(frame) : nullptr; }

    std::string encode(const Box& /*tile*/, TileResult& result) override {
      if (!file.file_) return pack(file.encoder_->encode(frame, result));
      file.file_->write(frame, result);
      return {};
    }
    void collect(int64_t /*index*/, std::string_view encoded) override {
      if (!encoded.empty()) file.file_->write(unpack<std::vector<EncodedChunk>>(encoded));
    }

    WriteFile& file;
    OutputFrame frame;
  };

  SinkMaker make_sink_;
  const Model& model_;
  const OutputFormat& format_;
  Provenance made_;
  SinkMemory& memory_;
  std::optional<ChunkEncoder> encoder_;
  std::optional<PredictionFile> file_;
};

}  // namespace

std::vector<fs::path> PredictedFiles::outputs_of(size_t index) const {
  if (outputs.empty()) return {};
  if (extras[index].empty()) return {outputs[index]};
  return {outputs[index], extras[index]};
}

PredictedFiles predict(const PredictRequest& request, const Context& context) {
  PreparedCall call(request, context);
  std::vector<Model>& models = call.models();
  const Model& model = models.front();
  check_format(request.output, model);
  storage::BlockCache cache(0);
  cache.read_files_once();
  Reading reading = model.reading(cache, false);
  reading.samples = context.samples;
  PredictedFiles batch{.files = check_files(request.files, model, reading, context)};
  const bool to_files = !request.folder.empty();
  OutputFormat format = request.output;
  format.spread = models.size() > 1 && model.config->head() == Head::linear;
  batch.formats.assign(batch.files.size(), format);
  if (to_files) name_outputs(request, model.config->data, batch);
  if (request.dtype && !request.probabilities && model.config->head() != Head::linear &&
      std::ranges::all_of(batch.formats, &OutputFormat::holds_one_image)) {
    refuse("`dtype` has no effect on a file of labels; add `probabilities`");
  }
  batch.arrays.resize(to_files ? 0 : batch.files.size());
  batch.input_axes.resize(batch.arrays.size());
  Measurements measurements(request, batch, model, context);
  const Device& device = call.device();
  const ThreadScope threads(device.threads(), call.pool());
  const Rollouts rollouts(request.rollout, models, batch.files, false, device.host_memory(), context.log);
  // It takes the models' parameters, so it is put off until it is needed.
  const auto provenance = [&] {
    for (Model& member : models) member.load_parameters();
    const fs::path& path = request.model.path;
    return Provenance{
        path.empty() ? model_name(request.model) : fs::absolute(path).lexically_normal().string(),
        digest_of(models, request, format)};
  };
  cache.set_capacity(device.host_memory() / 16);
  std::vector<uint8_t> may_replace;
  if (to_files) may_replace = settle_existing(batch, request, provenance, reading, context);
  if (std::ranges::none_of(batch.files, &BatchFile::is_pending)) {
    measurements.write(reading);
    return batch;
  }
  if (to_files) check_disk_space(batch, model, request, context);

  TileNeeds needs = needs_of(batch, model);
  const size_t sink_bytes = sink_memory_for(batch, model, device);
  needs.spread = format.spread;
  needs.reserved_bytes += sink_bytes + rollouts.reserved_bytes();
  needs.voxel_bytes += measurements.voxel_bytes();
  SinkMemory sink_memory = static_cast<int64_t>(sink_bytes);
  const Cleaner cleaner(models, needs, batch.files, device.host_memory());
  Predictor predictor(models, request, device, batch.files, cleaner.needs(), call.plan(), context);
  Provenance made = to_files ? provenance() : Provenance();
  if (to_files) make_output_folder(request.folder);
  const auto make_task = [&](size_t index, bool is_home) {
    if (to_files) made.input = fs::absolute(batch.files[index].path).lexically_normal();
    made.input_digest = first_input_digest(batch.files[index]);
    return std::make_unique<WriteFile>(
        sink_maker(batch, index, is_home, to_files && may_replace[index] != 0, call.spare_arrays()), model,
        batch.formats[index], made, sink_memory);
  };
  run_batch(batch.files, reading, predictor, rollouts,
            cleaner.before(measurements.before(make_task), predictor.layout().workers), context);
  measurements.write(reading);
  return batch;
}

}  // namespace ag
