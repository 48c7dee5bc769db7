#include "predict/measurements.h"

#include "base/pack.h"
#include "predict/measurement_rows.h"
#include "predict/output_names.h"
#include "predict/stored_labels.h"
#include "report/text_output.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

bool is_table_of_measurements(const fs::path& path) {
  const std::string header = measurement_header();
  std::string start(header.size(), '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start == header;
}

void require_sound(const std::ios& stream, const fs::path& table) {
  if (!stream) throw std::runtime_error(fmt::format("cannot write {}; is the disk full?", table.string()));
}

}  // namespace

class Measurements::MeasuredVolume final : public VolumeTask {
 public:
  MeasuredVolume(Measurements& table, size_t file, const Volume& volume, std::unique_ptr<VolumeTask> task)
      : table_(table), file_(file), volume_(volume), task_(std::move(task)) {}

  std::string encode(const Box& tile, TileResult& result) override {
    std::vector<Component> sums = sums_of_tile(result, table_.model_.config);
    return pack(Encoded{std::move(sums), task_->encode(tile, result)});
  }

  void collect(int64_t index, std::string_view bytes) override {
    const auto encoded = unpack<Encoded>(bytes);
    task_->collect(index, encoded.second);
    const std::scoped_lock lock(mutex_);
    sums_.add(encoded.first);
  }

  void finish() override {
    task_->finish();
    table_.add(file_, volume_, std::exchange(sums_, {}));
  }

 private:
  using Encoded = std::pair<std::vector<Component>, std::string>;

  Measurements& table_;
  size_t file_;
  const Volume& volume_;
  std::unique_ptr<VolumeTask> task_;
  std::mutex mutex_;
  LabelSums sums_;
};

class Measurements::MeasuredFile final : public FileTask {
 public:
  MeasuredFile(Measurements& table, size_t index, std::unique_ptr<FileTask> task)
      : table_(table), index_(index), task_(std::move(task)) {}

  std::unique_ptr<VolumeTask> start(const Volume& volume, const Partition& tiles) override {
    return std::make_unique<MeasuredVolume>(table_, index_, volume, task_->start(volume, tiles));
  }

  void finish() override { task_->finish(); }

 private:
  Measurements& table_;
  size_t index_;
  std::unique_ptr<FileTask> task_;
};

Measurements::Measurements(const PredictRequest& request, PredictedFiles& batch, const Model& model,
                           const Context& context)
    : path_(request.measure), batch_(batch), model_(model), context_(context) {
  if (path_.empty()) return;
  if (model.config->head() == Head::linear)
    refuse("`measure` is for models that classify, and this one regresses");
  FilesInUse in_use = inputs_of(request, batch.files);
  if (!request.folder.empty()) in_use.claim(request.folder, request.folder);
  for (size_t i = 0; i < batch.files.size(); ++i) {
    for (const fs::path& output : batch.outputs_of(i)) in_use.claim(output, output);
  }
  // A batch that goes on where another ended writes the table anew, for all of its files.
  const bool may_replace =
      request.overwrite ||
      (request.skip_existing && std::filesystem::is_regular_file(path_) && is_table_of_measurements(path_));
  claim_for_text("`measure`", path_, may_replace, in_use);
}

size_t Measurements::voxel_bytes() const {
  // For a tile's runs, if one starts at every fifth voxel, and for its labels after `bce`.
  return path_.empty() ? 0 : 2 * sizeof(LabelRun) / 5 + sizeof(int16_t);
}

void Measurements::open_scratch() {
  if (scratch_) return;
  make_output_folder(fs::absolute(path_).parent_path());
  scratch_.emplace(fs::path(path_) += fmt::format(".{}", context_.ranks.rank()));
  stream_.open(scratch_->partial(), std::ios::in | std::ios::out | std::ios::binary | std::ios::trunc);
  require_sound(stream_, path_);
}

FileTaskMaker Measurements::before(FileTaskMaker make_task) {
  if (path_.empty()) return make_task;
  open_scratch();
  return [this, make = std::move(make_task)](size_t index, bool is_home) {
    return std::make_unique<MeasuredFile>(*this, index, make(index, is_home));
  };
}

void Measurements::add(size_t file, const Volume& volume, const LabelSums& sums) {
  const int frame = volume.open()->stored_frame(volume.frame);
  const std::scoped_lock lock(mutex_);
  const int64_t offset = stream_.tellp();
  write_measurement_rows(sums, volume, model_, stream_);
  require_sound(stream_.flush(), path_);
  rows_.push_back(
      {file, frame, context_.ranks.rank(), offset, static_cast<int64_t>(stream_.tellp()) - offset});
}

void Measurements::add_skipped(const Reading& reading) {
  std::vector<std::string> errors(batch_.files.size());
  for (size_t i = 0; i < errors.size(); ++i) {
    const BatchFile& file = batch_.files[i];
    if (!file.skipped || !context_.ranks.is_mine(static_cast<int64_t>(i))) continue;
    errors[i] = input_error_of([&] {
      const auto input = reopen(file.path, file.stamps, reading);
      const StoredLabels labels(batch_.outputs[i], batch_.formats[i], *input, model_, reading.cache);
      for (int frame = 0; frame < file.volumes; ++frame) {
        context_.stop.throw_if_requested();
        add(i, volume_of(input, frame, model_.config->data), labels.sums_of(input->stored_frame(frame)));
      }
    });
  }
  context_.ranks.complete(errors);
  for (size_t i = 0; i < errors.size(); ++i) {
    if (!errors[i].empty()) context_.log.note("error: " + (batch_.files[i].error = errors[i]));
  }
}

// The table is null on all ranks but 0.
void Measurements::gather_into(std::ostream* table) {
  constexpr int64_t kMostBytes = 1 << 22;
  std::vector<Rows> all;
  for (const std::vector<Rows>& of_rank : context_.ranks.all_gather(rows_)) {
    std::ranges::copy_if(of_rank, std::back_inserter(all),
                         [&](const Rows& rows) { return batch_.files[rows.file].error.empty(); });
  }
  std::ranges::sort(all, {}, [](const Rows& rows) { return std::pair(rows.file, rows.stored_frame); });
  for (const Rows& rows : all) {
    for (int64_t done = 0; done < rows.bytes; done += kMostBytes) {
      std::string text;
      if (rows.rank == context_.ranks.rank()) {
        text.resize(std::min(kMostBytes, rows.bytes - done));
        require_sound(stream_.seekg(rows.offset + done).read(text.data(), std::ssize(text)), path_);
      }
      context_.ranks.gather(text, [&](std::string_view part) { *table << part; });
    }
  }
}

void Measurements::write(const Reading& reading) {
  if (path_.empty()) return;
  open_scratch();
  add_skipped(reading);
  // Then there is nothing to put in the place of an earlier table.
  if (std::ranges::none_of(batch_.files, &std::string::empty, &BatchFile::error)) return;
  if (!context_.ranks.leads()) return gather_into(nullptr);
  write_text(path_, [&](std::ostream& table) { gather_into(&(table << measurement_header())); });
}

}  // namespace ag
