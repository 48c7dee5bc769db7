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
#include "predict/output_names.h"
#include "storage/digest.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

// Of all that decides the values in an output, apart from its input.
uint64_t digest_of(std::span<const Model> models, const PredictRequest& request) {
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
  add(std::array{request.format.labels_only ? -1
                                            : static_cast<int>(request.format.number_for(models.front()))});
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
  const Spacing spacing = volume.stored_spacing.value_or(Spacing{});
  digest = storage::add_to_digest(digest, std::as_bytes(std::span(volume.extent)));
  return math::derive_key(storage::add_to_digest(digest, std::as_bytes(std::span(spacing))),
                          volume.survey.input_digest);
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
  if (format.number && is_too_coarse(*format.number, model.normalization.target)) {
    refuse("`dtype` {} would round away what this model predicts; leave it out",
           storage::kNumberNames.at(static_cast<size_t>(*format.number)));
  }
  if (format.labels_only && format.number_for(model) != storage::Number::float32)
    refuse("`dtype` has no effect with `labels_only`");
}

// Why an existing output is not that of this model and this input; empty if it is.
std::string_view mismatch_of(const fs::path& output, const BatchFile& file, Provenance made,
                             const Reading& reading) {
  bool same_model = false;
  if (!input_error_of([&] { same_model = has_model_of(output, made); }).empty()) return "it cannot be read";
  if (!same_model) return "it was made by another model, or with other options";
  const auto source = reopen(file.path, file.stamps, reading);
  for (int frame = 0; frame < file.volumes; ++frame) {
    Volume volume = volume_of(source, frame, reading.config.data);
    volume.survey = survey_of(volume, {});
    made.input_digest = with_volume(made.input_digest, volume, reading.config.data);
  }
  return has_input_of(output, made) ? "" : "it was made from other data";
}

void settle_existing(PredictedFiles& batch, const PredictRequest& request,
                     const std::function<Provenance()>& provenance, const Reading& reading,
                     const Context& context) {
  std::vector<size_t> existing;
  for (size_t i = 0; i < batch.files.size(); ++i) {
    if (std::error_code ignored; batch.files[i].is_pending() && fs::exists(batch.outputs[i], ignored))
      existing.push_back(i);
  }
  if (request.overwrite) {
    for (const size_t index : existing) require_no_data(batch.outputs[index]);
  }
  if (!request.skip_existing) {
    if (existing.empty() || request.overwrite) return;
    refuse("{} already exists; choose another folder with `folder`, or pass `overwrite` or `skip_existing`",
           batch.outputs[existing.front()].string());
  }
  const Provenance made = existing.empty() ? Provenance() : provenance();
  const size_t ranks = context.ranks.size();
  const size_t rank = context.ranks.rank();
  parallel_for(std::ssize(existing), [&](int64_t index) {
    if (existing[index] % ranks != rank) return;
    BatchFile& file = batch.files[existing[index]];
    const fs::path& output = batch.outputs[existing[index]];
    file.error = input_error_of([&] {
      const std::string_view mismatch = mismatch_of(output, file, made, reading);
      file.skipped = mismatch.empty();
      if (!file.skipped && !request.overwrite)
        refuse("{} exists, but {}; add `overwrite` to replace it", output.string(), mismatch);
    });
  });
  context.ranks.complete(batch.files);
  for (const size_t index : existing) {
    if (!batch.files[index].error.empty()) context.log.note("error: " + batch.files[index].error);
  }
  const auto skipped = std::ranges::count_if(batch.files, &BatchFile::skipped);
  if (skipped > 0) context.log.note(fmt::format("skipping {}, already predicted", count_of(skipped, "file")));
}

SinkMaker sink_maker(PredictedFiles& batch, size_t index, const PredictRequest& request) {
  return [&batch, index, &request](const storage::Geometry& geometry) {
    if (request.folder.empty()) return storage::create_memory_sink(batch.arrays[index]);
    const fs::path& output = batch.outputs[index];
    make_output_folder(output.parent_path());
    std::unique_ptr<storage::ArraySink> sink = create_sink(output, geometry);
    // Another process may have written it since the batch began.
    if (!request.overwrite) require_absent(output);
    return sink;
  };
}

class WriteFile final : public FileTask {
 public:
  // Without `make_sink`, it only compresses.
  WriteFile(SinkMaker make_sink, const Model& model, const PredictRequest& request, Provenance made)
      : make_sink_(std::move(make_sink)), model_(model), request_(request), made_(std::move(made)) {}

  std::unique_ptr<VolumeTask> start(const Volume& volume, const Partition& tiles) override {
    if (!encoder_) encoder_.emplace(*volume.open(), model_, request_.format, tiles.size);
    if (make_sink_ && !file_) file_.emplace(make_sink_, *volume.open(), model_, *encoder_);
    made_.input_digest = with_volume(made_.input_digest, volume, model_.config->data);
    return std::make_unique<WriteVolume>(*this, volume.open()->stored_frame(volume.frame));
  }

  void finish() override { file_->commit(made_); }

 private:
  struct WriteVolume final : VolumeTask {
    WriteVolume(WriteFile& task, int own_frame) : file(task), frame(own_frame) {}

    std::string encode(const Box& /*tile*/, TileResult& result) override {
      return pack(file.encoder_->encode(frame, result));
    }
    void collect(int64_t /*index*/, std::string_view encoded) override {
      file.file_->write(unpack<std::vector<EncodedChunk>>(encoded));
    }

    WriteFile& file;
    int frame;
  };

  SinkMaker make_sink_;
  const Model& model_;
  const PredictRequest& request_;
  Provenance made_;
  std::optional<ChunkEncoder> encoder_;
  std::optional<PredictionFile> file_;
};

}  // namespace

PredictedFiles predict(const PredictRequest& request, const Context& context) {
  std::vector<Model> models = open_models(request);
  const Model& model = models.front();
  const Head head = model.config->head();
  check_format(request.format, model);
  storage::BlockCache cache(0);
  Reading reading = model.reading(cache, false);
  reading.samples = context.samples;
  PredictedFiles batch{.files = check_files(request.files, model, reading, context)};
  const bool to_files = !request.folder.empty();
  if (to_files) batch.outputs = name_outputs(request, batch.files, request.folder);
  batch.arrays.resize(to_files ? 0 : batch.files.size());
  const Device device = open_device(request.device, context);
  const ThreadScope threads(device.threads());
  // It takes the models' parameters, so it is put off until it is needed.
  const auto provenance = [&] {
    for (Model& member : models) member.load_parameters();
    const fs::path& path = request.model.path;
    return Provenance{
        path.empty() ? model_name(request.model) : fs::absolute(path).lexically_normal().string(),
        digest_of(models, request)};
  };
  cache.set_capacity(device.host_memory() / 16);
  if (to_files) settle_existing(batch, request, provenance, reading, context);
  if (std::ranges::none_of(batch.files, &BatchFile::is_pending)) return batch;
  if (to_files) check_disk_space(batch, model, request, context);

  TileNeeds needs{.planes = !request.format.labels_only || head == Head::sigmoid,
                  .labels = head == Head::softmax};
  // A tile's chunks are copied once on their way to the file, and may not compress.
  for (const OutputDataset& dataset : output_datasets(model, request.format)) {
    needs.voxel_bytes += 2 * dataset.voxel_bytes();
    for (size_t i = 0; i < batch.arrays.size(); ++i)
      needs.reserved_bytes += static_cast<size_t>(batch.files[i].pending_voxels()) * dataset.voxel_bytes();
  }
  const Cleaner cleaner(models, needs, batch.files, device.host_memory());
  Predictor predictor(models, request, device, batch.files, cleaner.needs(), context);
  Provenance made = provenance();
  if (to_files) make_output_folder(request.folder);
  const auto make_task = [&](size_t index, bool is_home) {
    made.input = fs::absolute(batch.files[index].path).lexically_normal();
    return std::make_unique<WriteFile>(is_home ? sink_maker(batch, index, request) : nullptr, model, request,
                                       made);
  };
  run_batch(batch.files, reading, predictor, cleaner.before(make_task, predictor.layout().workers), context);
  return batch;
}

}  // namespace ag
