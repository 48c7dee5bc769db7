#include "predict/evaluate.h"

#include <fmt/format.h>

#include <ostream>
#include <utility>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/parallel.h"
#include "predict/evaluation_report.h"
#include "predict/object_scorer.h"
#include "predict/output_names.h"
#include "predict/plan_cache.h"
#include "predict/volume_scorer.h"
#include "render/table.h"
#include "report/text_output.h"

namespace ag {
namespace {

// Of the files that have succeeded. Any thread may add to it.
struct Scored {
  void add(Scored& more) {
    const std::scoped_lock lock(mutex);
    files.merge(more.files);
    add_each(pairs, more.pairs);
  }

  std::mutex mutex;
  std::map<size_t, std::vector<VolumeSums>> files;  // all volumes at one step of a rollout, then at the next
  std::vector<PairSample> pairs;                    // for each regressed channel, if a report wants them
};

class ScoreAndSample final : public VolumeTask {
 public:
  ScoreAndSample(std::unique_ptr<VolumeScorer> scorer, const Volume& volume, Scored& scored)
      : scorer_(std::move(scorer)), volume_(volume), scored_(scored) {}

  std::string encode(const Box& tile, TileResult& result) override {
    std::string scores = scorer_->encode(tile, result);
    return pack(Both{std::move(scores), sample_pairs(result, volume_)});
  }

  void collect(int64_t index, std::string_view encoded) override {
    auto [scores, pairs] = unpack<Both>(encoded);
    scorer_->collect(index, scores);
    Scored sampled{.pairs = std::move(pairs)};
    scored_.add(sampled);
  }

  void finish() override { scorer_->finish(); }

 private:
  using Both = std::pair<std::string, std::vector<PairSample>>;

  std::unique_ptr<VolumeScorer> scorer_;
  const Volume& volume_;
  Scored& scored_;
};

class ScoreFile final : public FileTask {
 public:
  ScoreFile(const Config& config, const TileNeeds& needs, bool samples, size_t index, const BatchFile& file,
            Scored& all, Log log)
      : config_(config),
        needs_(needs),
        samples_(samples),
        all_(all),
        log_(std::move(log)),
        volumes_(file.volumes),
        sums_(own_.files[index] = std::vector<VolumeSums>(volumes_ * file.rollout_steps)) {}

  std::unique_ptr<VolumeTask> start(const Volume& volume, const Partition& /*tiles*/) override {
    if (config_.data.finds_objects())
      return std::make_unique<ObjectScorer>(volume, needs_, sums_[volume.frame]);
    auto scorer = std::make_unique<VolumeScorer>(volume, config_, needs_,
                                                 sums_[volume.rollout.step * volumes_ + volume.frame], log_);
    if (!samples_ || volume.rollout.step > 0) return scorer;
    return std::make_unique<ScoreAndSample>(std::move(scorer), volume, own_);
  }

  void finish() override { all_.add(own_); }

 private:
  const Config& config_;
  const TileNeeds& needs_;
  bool samples_;
  Scored& all_;
  Log log_;
  Scored own_;
  size_t volumes_;
  std::vector<VolumeSums>& sums_;
};

std::vector<LeadScores> scores_by_lead(const Scored& scored, std::span<const BatchFile> files,
                                       const Model& model, int steps) {
  std::vector<LeadScores> all;
  for (int step = 1; step <= steps; ++step) {
    std::vector<VolumeSums> sums;
    for (const auto& [index, volumes] : scored.files) {
      const size_t count = files[index].volumes;
      std::ranges::copy_if(std::span(volumes).subspan((step - 1) * count, count), std::back_inserter(sums),
                           [](const VolumeSums& one) { return !one.targets.empty(); });
    }
    // The only file that was long enough may have failed.
    if (sums.empty()) break;
    all.push_back({int64_t{step} * model.config->data.lead,
                   model.lead_seconds ? std::optional(step * *model.lead_seconds) : std::nullopt,
                   Evaluation(std::move(sums), model.config, model.outputs).overall()});
  }
  return all;
}

void require_free_outputs(const EvaluateRequest& request, std::span<const BatchFile> files) {
  FilesInUse in_use = inputs_of(request, files);
  for (const auto& [option, output] : {std::pair("`table`", request.table), {"`report`", request.report}}) {
    if (!output.empty()) claim_for_text(option, output, request.overwrite, in_use);
  }
}

void write_csv(const Evaluation& evaluation, std::ostream& stream) {
  for (size_t i = 0; i < evaluation.volumes(); ++i) {
    const Scores scores = evaluation.volume(i);
    TableRow header{"file", "voxels"};
    TableRow row{as_csv_text(scores.name), fmt::format("{:.0f}", scores.voxels)};
    const auto add = [&](const Figures& figures, const std::string& suffix) {
      for (const Figure& figure : figures) {
        if (i == 0) header.push_back(as_csv_text(figure.key + suffix));
        row.push_back(as_csv_number(figure.value));
      }
    };
    add(scores.figures, "");
    for (const PartScores& part : scores.parts) {
      if (scores.head != Head::linear || scores.parts.size() > 1)
        add(part.figures, fmt::format("_{}", part.label));
    }
    if (scores.head != Head::linear) {
      header.emplace_back("hd95_unit");
      row.push_back(unit_name(scores.length_unit));
    }
    for (const PartScores& region : scores.regions) add(region.figures, "_region_" + region.name);
    for (const PartScores& part : scores.parts) {
      if (part.name.empty()) continue;
      header.push_back(fmt::format("name_{}", part.label));
      row.push_back(as_csv_text(part.name));
    }
    stream << (i == 0 ? format_csv({header, row}) : format_csv({row}));
  }
}

}  // namespace

EvaluatedFiles evaluate(const EvaluateRequest& request, const Context& context) {
  PreparedCall call(request, context);
  std::vector<Model>& models = call.models();
  const Model& model = models.front();
  storage::BlockCache cache(0);
  Reading reading = model.reading(cache, true);
  reading.samples = context.samples;
  std::vector<BatchFile> files = check_files(request.files, model, reading, context);
  require_free_outputs(request, files);
  const Device& device = call.device();
  const ThreadScope threads(device.threads(), call.pool());
  const Rollouts rollouts(request.rollout, models, files, true, device.host_memory(), context.log);
  if (std::ranges::none_of(files, &BatchFile::is_pending)) require_success(files);
  TileNeeds needs =
      model.config->data.finds_objects()
          ? ObjectScorer::needs(model, files, device.host_memory())
          : VolumeScorer::needs(model, files, forced_tile(request, model), device.host_memory());
  needs.reserved_bytes += rollouts.reserved_bytes();
  const Cleaner cleaner(models, needs, files, device.host_memory());
  Predictor predictor(models, request, device, files, cleaner.needs(), call.plan(), context);
  for (const std::filesystem::path& output : {request.table, request.report}) {
    if (!output.empty()) make_output_folder(std::filesystem::absolute(output).parent_path());
  }

  Scored own;
  const bool wants_pairs = !request.report.empty() && model.config->head() == Head::linear;
  const auto make_task = [&](size_t index, bool /*is_home*/) {
    return std::make_unique<ScoreFile>(model.config, needs, wants_pairs, index, files[index], own,
                                       context.log.unmuted());
  };
  run_batch(files, reading, predictor, rollouts, cleaner.before(make_task, predictor.layout().workers),
            context);
  Scored all;
  context.ranks.gather(pack(std::pair(std::exchange(own.files, {}), own.pairs)), [&](std::string_view bytes) {
    Scored of_rank;
    unpack_into(bytes, of_rank.files, of_rank.pairs);
    all.add(of_rank);
  });
  if (!context.ranks.leads()) return {std::move(files)};
  std::vector<LeadScores> by_lead;
  if (!all.files.empty()) by_lead = scores_by_lead(all, files, model, request.rollout);
  std::vector<VolumeSums> sums;
  std::vector<int> frames;
  for (auto& [index, volumes] : all.files) {
    volumes.resize(files[index].volumes);
    std::ranges::move(std::exchange(volumes, {}), std::back_inserter(sums));
    for (int frame = 0; frame < files[index].volumes; ++frame) frames.push_back(frame);
  }
  if (sums.empty()) require_success(files);
  Evaluation evaluation(std::move(sums), model.config, model.outputs);
  for (const std::string& omission : evaluation.omissions()) context.log.note("warning: " + omission);
  if (!request.table.empty())
    write_text(request.table, [&](std::ostream& stream) { write_csv(evaluation, stream); });
  EvaluatedFiles batch{std::move(files), std::move(evaluation), std::move(by_lead)};
  if (!request.report.empty())
    write_evaluation_report(request, batch, frames, all.pairs, reading, predictor, cleaner, context);
  return batch;
}

}  // namespace ag
