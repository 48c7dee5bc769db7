#include "train/training_set.h"

#include <fmt/ranges.h>

#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "base/profiler.h"
#include "base/text.h"
#include "config/writer.h"
#include "data/files.h"
#include "data/forecast_time.h"
#include "data/hold_out.h"
#include "data/labels.h"
#include "data/sampler.h"
#include "data/spacing.h"
#include "data/tiles.h"
#include "data/trusted_target.h"
#include "graph/coarsening.h"
#include "inputs/inputs.h"
#include "report/slices.h"
#include "storage/digest.h"
#include "train/fine_tuning.h"
#include "train/thinning.h"

namespace ag {
namespace {

void require_target(std::span<const Volume> volumes, std::string_view purpose, const DataConfig& data) {
  const auto in_any = [&](const auto& holds) { return std::ranges::any_of(volumes, holds, &Volume::survey); };
  if (volumes.empty() || in_any([](const Survey& survey) { return survey.counted > 0; })) return;
  const std::string file = volumes.front().file.string();
  if (in_any([](const Survey& survey) { return survey.input.front().count > 0; })) {
    refuse("{}: no voxel to {} has a target; all are outside the mask, missing or ignored",
           volumes.front().target_place, purpose);
  }
  if (in_any([](const Survey& survey) { return survey.missing > 0; }))
    refuse("{}: no voxel to {} has an input; data.input is missing or not finite everywhere", file, purpose);
  refuse("{}: no voxel to {} lies within the mask \"{}\"", file, purpose, data.mask);
}

// The results of body(i), for which the ranks take turns. Few items are each shared out over a rank's
// threads, and many a thread each.
template <class Body>
auto share_out(const Ranks& all, size_t count, const Body& body) {
  std::vector<std::invoke_result_t<Body, size_t>> results(count);
  const int64_t rank = all.rank();
  const int64_t ranks = all.size();
  const int64_t own = (static_cast<int64_t>(count) - rank + ranks - 1) / ranks;
  const auto each = [&](int64_t i) { results[rank + i * ranks] = body(rank + i * ranks); };
  if (own >= 4 * host_threads()) {
    parallel_for(own, each);
  } else {
    for (int64_t i = 0; i < own; ++i) each(i);
  }
  all.complete(results);
  return results;
}

std::map<int64_t, double> label_counts(std::span<const Volume> volumes) {
  std::map<int64_t, double> counts;
  for (const Volume& volume : volumes) {
    for (const auto& [label, count] : volume.survey.label_counts) counts[label] += count;
  }
  return counts;
}

// Returns what is trusted of each channel of the target; nothing if all of it is taken as it is.
std::vector<TrustedTarget> resolve_normalization(Model& model, std::span<const Volume> train,
                                                 std::span<const Volume> validation, const Model* start) {
  DataConfig& data = model.config.data;
  if (start && data.task == Task::regress && start->outputs == model.outputs) {
    data.normalize_target &= start->config.data.normalize_target;
  }
  model.normalization.mode = *data.normalize;
  if (data.normalize == Normalize::dataset) model.normalization.input = standardising(train, &Survey::input);
  if (data.normalize == Normalize::robust) {
    const bool is_inherited = start && std::ssize(start->normalization.robust.references) == model.inputs;
    model.normalization.robust =
        RobustScaling(train, data.task, is_inherited ? &start->normalization.robust : nullptr);
  }
  if (data.task != Task::regress || !data.normalize_target) return {};
  if (data.normalize != Normalize::robust) {
    model.normalization.target = standardising(train, &Survey::target);
    return {};
  }
  std::vector<TrustedTarget> targets = trusted_targets(train, validation, data.lead > 0);
  model.normalization.target = {};
  for (const TrustedTarget& target : targets)
    model.normalization.target.add_channel(target.moments.mean, target.moments.deviation());
  return targets;
}

// The model's file does not keep these bounds, so `evaluate` scores the targets as they are.
void bound_targets(Scaling& scaling, std::span<const TrustedTarget> targets,
                   std::vector<std::string>& remarks) {
  if (std::ranges::all_of(targets, &std::vector<std::string>::empty, &TrustedTarget::hot_volumes)) return;
  for (int c = 0; c < std::min(std::ssize(targets), std::ssize(scaling.scale)); ++c) {
    const auto [low, high] = targets[c].bounds;
    scaling.bounds.push_back({scaling.apply(c, low), scaling.apply(c, high)});
    if (targets[c].hot_volumes.empty()) continue;
    remarks.push_back(
        fmt::format("warning: while training, channel {} of the target is clipped to {:.4g} to {:.4g}, for "
                    "its hot voxels in {}",
                    c, low, high, list_some(targets[c].hot_volumes)));
  }
}

// What the first training file settles for the model.
void take_conventions(Model& model, const VolumeFile& file, Orientation orientation) {
  DataConfig& data = model.config.data;
  model.axes = file.first_input().axes().letters;
  if (data.task == Task::regress) model.target_units = units_of(file.targets());
  model.lead_seconds = seconds_in_steps(file.coordinate('t'), data.lead);
  if (data.direction || orientation == Orientation::stored) return;
  std::ranges::transform(file.directions(), data.direction.emplace().begin(),
                         [](std::optional<Direction> own) { return own.value_or(Direction::ascending); });
}

// A later release may fit the same volumes a little differently. A run that has changed is refused
// afterwards.
void keep_normalization(Model& model, const Model& resumed) {
  const auto outline = [](const Model& one) {
    return std::tuple(one.inputs, one.outputs, one.config.data.task, one.normalization.mode);
  };
  if (outline(model) == outline(resumed)) model.normalization = resumed.normalization;
}

void remark_on_intensities(const Model& model, std::span<Volume* const> volumes,
                           std::vector<std::string>& remarks) {
  remarks.push_back("intensities: " + model.normalization.robust.describe());
  std::vector<std::string> strangers;
  for (const Volume* volume : volumes) {
    if (!model.normalization.objection(volume->survey).empty()) strangers.push_back(volume->name);
  }
  if (!strangers.empty())
    remarks.push_back(
        "warning: these seem to be on another scale than the rest, and are brought to theirs: " +
        list_some(strangers));
}

}  // namespace

// The specs become the files that they stand for.
std::vector<Volume> TrainingSet::open(std::vector<PathSpec>& specs, std::string_view key,
                                      std::vector<std::string>& problems) {
  std::vector<std::filesystem::path> paths;
  problems.push_back(input_error_of([&] { paths = find_files(specs, model.config.data, key); }));
  specs.clear();
  std::vector<Volume> volumes;
  for (const std::filesystem::path& path : paths) {
    specs.push_back({.text = path.string()});
    problems.push_back(input_error_of([&] {
      const auto file = std::make_shared<const VolumeFile>(path, reading_);
      if (files_++ == 0) {
        first_file_ = path.string();
        reading_.inputs = model.inputs = file->input_channels();
        model.outputs = file->target_channels();
        take_conventions(model, *file, reading_.orientation);
      }
      const std::optional<double> lead = seconds_in_steps(file->coordinate('t'), model.config.data.lead);
      if (lead && model.lead_seconds && !same_duration(*lead, *model.lead_seconds)) {
        remarks.push_back(fmt::format("warning: data.lead comes to {:.6g} s in {}, but to {:.6g} s in {}",
                                      *model.lead_seconds, first_file_, *lead, path.string()));
        model.lead_seconds.reset();
      }
      file->require_channels(model.inputs, model.target_channels(), first_file_);
      for (const Field* field : file->fields()) {
        // As it is stored, unshuffled and decoded.
        decoding_bytes =
            std::max(decoding_bytes, 3 * voxel_count(field->grain()) * field->stored_voxel_bytes());
      }
      const auto stamps = std::make_shared<const std::vector<storage::FileStamp>>(file->stamps());
      for (int frame = 0; frame < file->volumes(); ++frame) {
        Volume& volume = volumes.emplace_back(volume_of(file, frame, model.config.data));
        if (files_ > most_kept_open_)
          volume.open = [this, path, stamps] { return reopen(path, *stamps, reading_); };
      }
    }));
  }
  return volumes;
}

std::vector<Volume*> TrainingSet::volumes() {
  std::vector<Volume*> all;
  for (std::vector<Volume>* list : {&train, &validation}) {
    for (Volume& volume : *list) all.push_back(&volume);
  }
  return all;
}

// Each has read the config and listed the files by itself.
void TrainingSet::require_same_on_all_ranks() {
  if (context_.ranks.size() == 1) return;
  std::string seen = format_config(model.config, ".");
  for (const Volume* volume : volumes()) seen += volume->name + describe(volume->extent);
  const auto digests = context_.ranks.all_gather(storage::add_to_digest(0, std::as_bytes(std::span(seen))));
  if (const auto other = std::ranges::adjacent_find(digests, std::not_equal_to()); other != digests.end()) {
    refuse("rank {} sees another config or other files than rank 0; all ranks need the same",
           other + 1 - digests.begin());
  }
}

void TrainingSet::survey(std::vector<std::string>& problems) {
  const std::vector<Volume*> all = volumes();
  // Few volumes are each shared out over the ranks, and many a rank each.
  const bool shares_volumes = context_.ranks.size() > 1 && std::ssize(all) < 4 * context_.ranks.size();
  const auto survey_one = [&](size_t i) {
    SurveyPlan plan = i < train.size() ? Sampler::survey_plan(*all[i], train.size(), model.config)
                                       : with_focus({model.config.head(), true});
    plan.with_peak = model.config.data.normalize == Normalize::peak;
    plan.with_distributions = model.config.data.normalize == Normalize::robust;
    if (shares_volumes) plan.ranks = context_.ranks;
    std::pair<Survey, std::string> outcome;
    outcome.second = input_error_of([&] { outcome.first = survey_of(*all[i], plan); });
    return outcome;
  };
  std::vector<std::pair<Survey, std::string>> outcomes;
  for (size_t i = 0; shares_volumes && i < all.size(); ++i) outcomes.push_back(survey_one(i));
  if (!shares_volumes) outcomes = share_out(context_.ranks, all.size(), survey_one);
  std::map<std::filesystem::path, int64_t> missing;
  for (size_t i = 0; i < all.size(); ++i) {
    all[i]->survey = std::move(outcomes[i].first);
    problems.push_back(outcomes[i].second);
    missing[all[i]->file] += all[i]->survey.missing;
  }
  for (const auto& [file, voxels] : missing) note_missing(file, voxels, context_.log);
}

void TrainingSet::resolve_labels(const Model* start) {
  DataConfig& data = model.config.data;
  std::map<int64_t, double> counts = label_counts(train);
  if (data.validation_fraction > 0) counts.merge(label_counts(validation));
  std::vector<int64_t> found;
  found.reserve(counts.size());
  for (const auto& [label, count] : counts) found.push_back(label);
  if (start) take_classes(data, *start, found);
  // Too many labels are blamed on the volume that has the most.
  const auto labels_in = [](const Volume* volume) { return volume->survey.label_counts.size(); };
  std::vector<Volume*> sources = volumes();
  if (data.validation_fraction == 0) sources.resize(train.size());
  resolve_classes(data, found, std::ranges::max(sources, {}, labels_in)->target_place);
  model.outputs = static_cast<int>(data.classes.size());
}

void TrainingSet::check_validation() {
  require_target(validation, "validate on", model.config.data);
  if (validation.empty()) {
    remarks.emplace_back(
        "validation: none, so every score is on training data; set data.validation or "
        "data.validation_fraction");
  }
  if (const std::vector<std::string> shared = find_overlap(train, validation); !shared.empty()) {
    remarks.push_back("warning: validation scores will flatter, since these are also trained on: " +
                      list_some(shared));
  }
}

void TrainingSet::resolve_shapes(const Model* start) {
  Config& config = model.config;
  model.spacing = median_spacing(train, &Volume::spacing);
  model.file_spacing = median_spacing(train, &Volume::stored_spacing);
  if (!config.train.patch) config.train.patch = default_patch(train, config.model, model.spacing);
  if (config.train.patch == kWholeVolume) config.train.foreground = 0;
  const Extent patch = clipped(*config.train.patch, enclosing(extents_of(train)));
  if (start) take_coarsening(config.model, *start);
  resolve_coarsening(config.model, patch, model.spacing);

  // One validation may take a twentieth of the run, at three times a step's voxel rate, or a second or two.
  constexpr double kNominalVoxelsPerSecond = 4e6;
  const double run_voxels = config.train.steps
                                ? static_cast<double>(*config.train.steps) * config.train.batch_size() *
                                      static_cast<double>(voxel_count(patch))
                                : *config.train.max_seconds * kNominalVoxelsPerSecond;
  if (validation_voxels == 0)
    validation_voxels = static_cast<int64_t>(std::clamp(run_voxels * 3 / 20, 0x1p24, 0x1p60));
}

// The parts keep their volume's scaling, as tiles do in a prediction.
void TrainingSet::thin_validation() {
  int64_t all_voxels = 0;
  for (const Volume& volume : validation) all_voxels += volume.voxels();
  if (all_voxels <= validation_voxels) return;
  whole_validation = std::exchange(validation, {});
  int64_t voxels = 0;
  for (const auto& [index, box] :
       choose_validation_parts(whole_validation, validation_voxels, model.config)) {
    Volume& part = validation.emplace_back(whole_validation[index].cropped(box));
    if (part.extent != whole_validation[index].extent) {
      SurveyPlan plan = with_focus({model.config.head(), true});
      plan.ranks = context_.ranks;
      part.survey = survey_of(part, plan);
    }
    voxels += part.voxels();
  }
  remarks.push_back(fmt::format(
      "validation: only {:.2g}% of its voxels, from {} of its {}, to keep its share of the time small",
      100 * static_cast<double>(voxels) / static_cast<double>(all_voxels), validation.size(),
      count_of(whole_validation.size(), "volume")));
}

void TrainingSet::find_unvalidated_classes() {
  const std::map<int64_t, double> validated = label_counts(validation);
  std::vector<std::string> lacking;
  int trained = 0;
  for (const auto& [label, voxels] : label_counts(train)) {
    if (!is_foreground(label, model.config)) continue;
    ++trained;
    if (!validated.contains(label)) lacking.push_back(std::to_string(label));
  }
  if (validation.empty() || lacking.empty()) return;
  unvalidated_share = static_cast<double>(lacking.size()) / trained;
  remarks.push_back(fmt::format("warning: validation has no voxel of {} {}, so {}",
                                model.config.head() == Head::softmax ? "class" : "label", list_some(lacking),
                                unvalidated_share >= 0.5
                                    ? "the last model is kept, and train.patience has no effect"
                                    : "a later model is kept unless it is clearly worse"));
}

void TrainingSet::weigh_classes() {
  const Head head = model.config.head();
  std::map<int64_t, double> found = label_counts(train);
  const auto label_of = [&](size_t c) {
    return head == Head::softmax ? model.config.data.classes[c] : static_cast<int64_t>(c);
  };
  std::vector<double> counts(model.outputs);
  for (size_t c = 0; c < counts.size(); ++c) counts[c] = found[label_of(c)];
  double counted = 0;
  for (const Volume& volume : train) counted += static_cast<double>(volume.survey.counted);
  std::vector<std::string> shares;
  for (size_t c = 0; c < counts.size(); ++c) {
    shares.push_back(fmt::format("{} ({:.3g}%)", label_of(c), 100 * counts[c] / counted));
  }
  remarks.push_back(
      fmt::format("{}: {}", head == Head::softmax ? "classes" : "labels", fmt::join(shares, ", ")));

  ClassWeights& weights = model.config.train.class_weights;
  if (!weights.values.empty() && weights.values.size() != counts.size()) {
    refuse("train.class_weights has {}, but the classes are {}", count_of(weights.values.size(), "weight"),
           fmt::join(model.config.data.classes, ", "));
  }
  if (!std::exchange(weights.balanced, false)) return;
  for (const double count : counts) {
    weights.values.push_back(count > 0 ? counted / count / static_cast<double>(counts.size()) : 0);
  }
}

TrainingSet::TrainingSet(Model untrained, const Extent& extent) : model(std::move(untrained)) {
  Volume& volume = train.emplace_back(Volume{.extent = extent});
  volume.survey.counted = volume.voxels();
  volume.values = {-1, 1, 1};
}

TrainingSet::TrainingSet(const Config& config, const Device& device, Context context,
                         const Resumption* resumed,
                         const std::function<void(const TrainingSet&)>& before_survey)
    : model{.config = config},
      validation_voxels(resumed ? resumed->validation_voxels : 0),
      context_(std::move(context)) {
  constexpr size_t kMostSurveyCache = size_t{1} << 30U;
  // Any further file is opened whenever it is read, since each takes a descriptor and about a megabyte.
  most_kept_open_ = std::clamp<size_t>(device.host_memory() >> 24U, 1, 64);
  cache_.set_capacity(std::min(device.host_memory() / 2, kMostSurveyCache));
  DataConfig& data = model.config.data;
  if (config.train.start_from && !resumed) start_ = open_model(config.train.start_from->path(), {});
  const Model* start = start_                                                ? &*start_
                       : resumed && resumed->outline.config.train.start_from ? &resumed->outline
                                                                             : nullptr;
  const Model* earlier = resumed ? &resumed->outline : start;
  if (!data.normalize) data.normalize = earlier ? earlier->config.data.normalize : Normalize::robust;

  if (earlier && !data.direction) data.direction = earlier->config.data.direction;
  reading_.orientation = resumed && !data.direction ? Orientation::stored : Orientation::model;

  std::vector<std::string> problems;
  train = open(data.train, "data.train", problems);
  validation = open(data.validation, "data.validation", problems);
  require_same_on_all_ranks();
  if (train.empty()) refuse_problems(problems);
  device.require_host_memory(decoding_bytes, "decompressing the largest chunk");
  if (data.validation_fraction > 0) {
    problems.push_back(input_error_of(
        [&] { remarks.push_back("validation: " + hold_out(train, validation, model.config)); }));
  }
  resolve_shapes(start);
  if (before_survey) before_survey(*this);
  survey(problems);
  if (std::ranges::all_of(problems, &std::string::empty)) require_target(train, "train on", data);
  if (config.head() == Head::softmax) {
    // What is wrong with the classes may only follow from the files that have failed.
    const std::string problem = input_error_of([&] { resolve_labels(start); });
    if (!problem.empty())
      refuse_problems(std::ranges::all_of(problems, &std::string::empty) ? std::vector{problem} : problems);
    for (const Volume* volume : volumes())
      problems.push_back(input_error_of([&] {
        model.require_known_labels(*volume);
        if (data.target_transform == TargetTransform::one_hot && volume->frame == 0)
          volume->open()->require_class_channels();
      }));
  }
  refuse_problems(problems);
  check_validation();

  for (const Volume* volume : volumes()) require_no_undeclared_fill(*volume);
  const std::vector<TrustedTarget> targets = resolve_normalization(model, train, validation, start);
  if (start) take_scalings(model, *start);
  if (resumed) keep_normalization(model, resumed->outline);
  bound_targets(model.normalization.target, targets, remarks);
  if (start_) remarks.push_back(check_start(model, *start_));
  const std::vector<Volume*> all = volumes();
  const std::vector<Scaling> scalings = share_out(
      context_.ranks, all.size(), [&](size_t i) { return model.normalization.scaling_of(*all[i]); });
  for (size_t i = 0; i < all.size(); ++i) all[i]->scaling = scalings[i];
  if (data.normalize == Normalize::robust) remark_on_intensities(model, all, remarks);
  for (Volume& volume : train) volume.values = model.familiar.include(volume);
  thin_validation();
  if (data.task != Task::classify) return;
  weigh_classes();
  find_unvalidated_classes();
}

void TrainingSet::start_weights() {
  model.parameters = model.network().initial_parameters(model.config.train.seed);
  if (!start_) return;
  start_->load_parameters();
  take_weights(model, *start_);
  start_.reset();
}

size_t TrainingSet::bytes() const {
  size_t voxels = 0;
  for (const std::vector<Volume>* volumes : {&train, &validation}) {
    for (const Volume& volume : *volumes) voxels += volume.voxels();
  }
  return voxels * model.voxel_bytes();
}

bool TrainingSet::hold(size_t memory, size_t streaming_bytes) {
  const ProfileScope scope(context_.profiler, Phase::reading);
  if (train.front().held) return true;
  // Reading takes some memory of its own.
  const size_t needed = bytes() + std::min(bytes() / 4, size_t{256} << 20U);
  // One of several ranks reads only the chunks of its own patches.
  const bool holds = needed <= memory && context_.ranks.size() == 1;
  cache_.set_capacity(memory - (holds ? needed : std::min(streaming_bytes, memory)));
  if (!holds) return false;
  const std::vector<Volume*> all = volumes();
  share_out(context_.ranks, all.size(),
            [&](size_t i) { return all[i]->held.emplace(model.read_whole(*all[i])).voxels(); });
  cache_.set_capacity(0);
  return true;
}

}  // namespace ag
