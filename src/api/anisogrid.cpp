// The public functions: they check a request, run it, and turn the result into the public types.
#include "anisogrid/anisogrid.h"

#include "api/requests.h"
#include "base/atomic_file.h"
#include "base/context.h"
#include "base/error.h"
#include "data/samples.h"
#include "export/onnx_file.h"
#include "predict/evaluate.h"
#include "predict/plan_cache.h"
#include "predict/predict.h"
#include "train/train.h"

namespace anisogrid {
namespace {

// Returns work(context). The message of an InputError gets the caller's words for settings.
template <class Request, class Work>
auto run_for(const Request& request, const Context& caller, const Work& work) {
  try {
    ag::Context context = ag::make_context(caller);
    const ag::Samples samples(request);
    context.samples = &samples;
    return work(context);
  } catch (const InputError& error) {
    throw InputError(ag::spell_settings(error.what(), caller.setting_names));
  }
}

// The same for the errors of single files.
template <class Batch>
Batch with_spelt_errors(Batch batch, const ag::Log& log) {
  for (ag::BatchFile& file : batch.files) file.error = log.spell(file.error);
  return batch;
}

Figures public_figures(const ag::Figures& figures) {
  Figures by_key;
  for (const ag::Figure& figure : figures) by_key[figure.key] = figure.value;
  return by_key;
}

Scores public_scores(const ag::Scores& scores) {
  Scores result{.name = scores.name, .figures = public_figures(scores.figures)};
  for (const ag::PartScores& part : scores.parts) {
    result.parts[part.label] = public_figures(part.figures);
    if (!part.name.empty()) result.class_names[part.label] = part.name;
  }
  for (const ag::PartScores& region : scores.regions)
    result.regions[region.name] = public_figures(region.figures);
  return result;
}

std::vector<FileOutcome> outcomes_of(std::span<const ag::BatchFile> files) {
  std::vector<FileOutcome> outcomes;
  outcomes.reserve(files.size());
  for (const ag::BatchFile& file : files)
    outcomes.push_back({.input = file.path, .error = file.error, .skipped = file.skipped});
  return outcomes;
}

}  // namespace

Model load_model(const std::filesystem::path& path) {
  Model model(path);
  model.held = ag::hold_file(path);
  return model;
}

void save_model(const Model& model, const std::filesystem::path& path) {
  if (path.empty()) throw InputError("saving a model needs a path");
  ag::save_held(*(model.held ? model.held : ag::hold_file(model.path)), ag::without_detours(path));
}

TrainResult train(const TrainRequest& request, const Context& context) {
  const auto summary = std::make_shared<const ag::TrainSummary>(run_for(
      request, context, [&](const ag::Context& own) { return ag::train(ag::checked(request), own); }));
  TrainResult result{
      .model = summary->model, .steps = summary->steps, .loss = summary->loss, .details = summary};
  result.model.held = summary->trained;
  if (summary->validation) result.validation = public_scores(*summary->validation);
  return result;
}

std::shared_ptr<ag::PlanCache> make_plan_cache() { return std::make_shared<ag::PlanCache>(); }

PredictResult predict(const PredictRequest& request, const Context& context) {
  const auto batch =
      std::make_shared<const ag::PredictedFiles>(run_for(request, context, [&](const ag::Context& own) {
        return with_spelt_errors(ag::predict(ag::checked(request), own), own.log);
      }));
  PredictResult result{outcomes_of(batch->files), batch};
  for (size_t i = 0; i < result.files.size(); ++i) {
    if (!result.files[i].error.empty()) continue;
    if (request.folder.empty()) {
      result.files[i].arrays = batch->arrays[i];
    } else {
      result.files[i].output = batch->outputs[i];
      (batch->formats[i].spread ? result.files[i].spread : result.files[i].probabilities) = batch->extras[i];
    }
  }
  return result;
}

EvaluateResult evaluate(const EvaluateRequest& request, const Context& context) {
  const auto batch =
      std::make_shared<const ag::EvaluatedFiles>(run_for(request, context, [&](const ag::Context& own) {
        return with_spelt_errors(ag::evaluate(ag::checked(request), own), own.log);
      }));
  EvaluateResult result{outcomes_of(batch->files), public_scores(batch->evaluation.overall()),
                        batch->evaluation.volumes(), batch};
  for (const ag::LeadScores& step : batch->rollout) result.rollout[step.lead] = public_scores(step.scores);
  return result;
}

void export_onnx(const ExportRequest& request, const Context& context) {
  const std::string error = ag::input_error_of([&] { ag::write_onnx(request); });
  if (!error.empty()) throw InputError(ag::spell_settings(error, context.setting_names));
}

Scores EvaluateResult::volume(size_t index) const {
  if (!details || index >= details->evaluation.volumes())
    throw std::out_of_range(fmt::format("the evaluation has no volume {}", index));
  return public_scores(details->evaluation.volume(index));
}

}  // namespace anisogrid
