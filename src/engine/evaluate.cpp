#include "engine/evaluate.h"

#include <fmt/format.h>

#include "base/atomic_file.h"
#include "base/error.h"
#include "engine/evaluation_report.h"
#include "engine/volume_scorer.h"
#include "report/table.h"

namespace ag {
namespace {

// Samples for each regressed channel, to which any thread may add.
struct SharedPairs {
  void add(const std::vector<PairSample>& more) {
    const std::scoped_lock lock(mutex);
    add_each(samples, more);
  }

  std::mutex mutex;
  std::vector<PairSample> samples;
};

class ScoreAndSample final : public VolumeTask {
 public:
  ScoreAndSample(std::unique_ptr<VolumeScorer> scorer, const Volume& volume, SharedPairs& pairs)
      : scorer_(std::move(scorer)), volume_(volume), pairs_(pairs) {}

  void take(int64_t index, const Box& tile, TileResult& result) override {
    scorer_->take(index, tile, result);
    pairs_.add(sample_pairs(result, volume_));
  }

  void finish() override { scorer_->finish(); }

 private:
  std::unique_ptr<VolumeScorer> scorer_;
  const Volume& volume_;
  SharedPairs& pairs_;
};

class ScoreFile final : public FileTask {
 public:
  // Only a file that succeeds adds to `pairs`, which is null if none are wanted.
  ScoreFile(const Config& config, const TileNeeds& needs, std::vector<VolumeSums>& sums, SharedPairs* pairs)
      : config_(config), needs_(needs), sums_(sums), all_pairs_(pairs) {}

  std::unique_ptr<VolumeTask> start(const Volume& volume, const Partition& /*tiles*/) override {
    auto scorer = std::make_unique<VolumeScorer>(volume, config_, needs_, sums_[volume.frame]);
    if (!all_pairs_) return scorer;
    return std::make_unique<ScoreAndSample>(std::move(scorer), volume, own_pairs_);
  }

  void finish() override {
    if (all_pairs_) all_pairs_->add(own_pairs_.samples);
  }

 private:
  const Config& config_;
  const TileNeeds& needs_;
  std::vector<VolumeSums>& sums_;
  SharedPairs* all_pairs_;
  SharedPairs own_pairs_;
};

void require_free_outputs(const EvaluateRequest& request, std::span<const BatchFile> files) {
  namespace fs = std::filesystem;
  std::vector<fs::path> in_use = request.ensemble;
  in_use.push_back(request.model);
  for (const BatchFile& file : files) in_use.push_back(file.path);
  for (const auto& [option, output] : {std::pair("--csv", request.table), {"--report", request.report}}) {
    if (output.empty()) continue;
    std::error_code ignored;
    if (fs::is_directory(output, ignored) || !output.has_filename()) {
      refuse("{} {}: expected a file, not a folder", option, output.string());
    }
    const fs::path place = fs::weakly_canonical(fs::absolute(output), ignored);
    for (const fs::path& other : in_use) {
      if (!place.empty() && place == fs::weakly_canonical(fs::absolute(other), ignored)) {
        refuse("{} {}: this command already uses that file", option, output.string());
      }
    }
    if (!request.overwrite && fs::exists(output, ignored)) {
      refuse("{} already exists; give {} another name, or pass --overwrite", output.string(), option);
    }
    in_use.push_back(output);
  }
}

std::string as_csv(const Evaluation& evaluation) {
  std::vector<TableRow> rows{{"file", "voxels"}};
  for (const Scores& scores : evaluation.volumes) {
    const bool is_first = rows.size() == 1;
    rows.push_back({as_csv_text(scores.name), fmt::format("{:.0f}", scores.voxels)});
    const auto add = [&](const Figures& figures, const std::string& suffix) {
      for (const Figure& figure : figures) {
        if (is_first) rows.front().push_back(figure.key + suffix);
        rows.back().push_back(as_csv_number(figure.value));
      }
    };
    add(scores.figures, "");
    for (const PartScores& part : scores.parts) {
      if (scores.parts.size() > 1) add(part.figures, fmt::format("_{}", part.label));
    }
  }
  return format_csv(rows);
}

}  // namespace

EvaluatedFiles evaluate(const EvaluateRequest& request) {
  const std::vector<Model> models = load_models(request);
  const Model& model = models.front();
  io::BlockCache cache(0);
  const Reading reading{model.config, cache, true, model.inputs};
  std::vector<BatchFile> files = check_files(request.files, model, reading);
  require_free_outputs(request, files);
  const Device device(request.device);
  const TileNeeds needs = VolumeScorer::needs(model, files, device.host_memory());
  Predictor predictor(models, request, device, files, needs);
  if (!request.report.empty()) make_output_folder(std::filesystem::absolute(request.report).parent_path());

  SharedPairs pairs;
  const bool wants_pairs = !request.report.empty() && model.config.head() == Head::linear;
  std::vector<std::vector<VolumeSums>> by_file(files.size());
  run_batch(files, reading, predictor, [&](size_t index) {
    by_file[index].resize(files[index].volumes);
    return std::make_unique<ScoreFile>(model.config, needs, by_file[index], wants_pairs ? &pairs : nullptr);
  });
  std::vector<VolumeSums> sums;
  std::vector<int> frames;
  for (size_t i = 0; i < files.size(); ++i) {
    if (!files[i].is_pending()) continue;
    std::ranges::move(by_file[i], std::back_inserter(sums));
    for (int frame = 0; frame < files[i].volumes; ++frame) frames.push_back(frame);
  }
  if (sums.empty()) require_success(files);
  Evaluation evaluation = evaluation_of(sums, model.config);
  if (!request.table.empty()) {
    make_output_folder(std::filesystem::absolute(request.table).parent_path());
    write_text(request.table, as_csv(evaluation));
  }
  EvaluatedFiles batch{std::move(files), std::move(evaluation)};
  if (!request.report.empty())
    write_evaluation_report(request, batch, frames, pairs.samples, reading, predictor);
  return batch;
}

}  // namespace ag
