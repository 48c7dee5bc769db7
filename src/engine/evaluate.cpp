#include "engine/evaluate.h"

#include <fmt/format.h>

#include "base/atomic_file.h"
#include "engine/volume_scorer.h"
#include "report/table.h"

namespace ag {
namespace {

class ScoreFile final : public FileTask {
 public:
  ScoreFile(const Config& config, const TileNeeds& needs, std::vector<VolumeSums>& sums)
      : config_(config), needs_(needs), sums_(sums) {}

  std::unique_ptr<VolumeTask> start(const Volume& volume, const Partition& /*tiles*/) override {
    return std::make_unique<VolumeScorer>(volume, config_, needs_, sums_[volume.frame]);
  }

  void finish() override {}

 private:
  const Config& config_;
  const TileNeeds& needs_;
  std::vector<VolumeSums>& sums_;
};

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
  if (!request.table.empty() && !request.overwrite) require_absent(request.table);
  const Device device(request.device);
  const TileNeeds needs = VolumeScorer::needs(model, files, device.host_memory());
  Predictor predictor(models, request, device, files, needs);

  std::vector<std::vector<VolumeSums>> by_file(files.size());
  run_batch(files, reading, predictor, [&](size_t index) {
    by_file[index].resize(files[index].volumes);
    return std::make_unique<ScoreFile>(model.config, needs, by_file[index]);
  });
  std::vector<VolumeSums> sums;
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].is_pending()) std::ranges::move(by_file[i], std::back_inserter(sums));
  }
  if (sums.empty()) require_success(files);
  Evaluation evaluation = evaluation_of(sums, model.config);
  if (!request.table.empty()) {
    make_output_folder(std::filesystem::absolute(request.table).parent_path());
    write_text(request.table, as_csv(evaluation));
  }
  return {std::move(files), std::move(evaluation)};
}

}  // namespace ag
