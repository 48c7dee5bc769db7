#include "experiment/init_scalars.h"

#include "base/error.h"
#include "data/formats.h"
#include "inputs/simulation_layout.h"
#include "inputs/usual_datasets.h"

namespace ag {
namespace {

const UsualNames kParameterGroups{"scalars", "parameters", "params"};
const UsualNames kParameterNames{"viscosity", "diffusivity", "conductivity", "reynolds", "re",     "nu",
                                 "mach",      "prandtl",     "rayleigh",     "peclet",   "froude", "schmidt"};

// These count things, or say how values are stored.
bool is_bookkeeping(const std::string& name) {
  static const UsualNames kNames{"seed",
                                 "id",
                                 "index",
                                 "sample",
                                 "run",
                                 "step",
                                 "steps",
                                 "version",
                                 "n_trajectories",
                                 "scale_factor",
                                 "add_offset",
                                 "missing_value",
                                 "element_size_um",
                                 "resolution",
                                 "offset",
                                 "spacing",
                                 "origin",
                                 "actual_range",
                                 "valid_range",
                                 "min",
                                 "max"};
  const std::string base = base_name_of(name);
  return is_called(name, kNames) || names_coordinate(name) || base.starts_with('_') ||
         base.ends_with("_id") || lies_in_group_called(name, {"dimensions", "boundary_conditions"});
}

class ScalarCandidate {
 public:
  ScalarCandidate(std::string name, bool is_parameter)
      : name_(std::move(name)), is_parameter_(is_parameter) {}

  const std::string& name() const { return name_; }
  bool is_parameter() const { return is_parameter_; }
  bool tells_samples_apart() const { return tells_samples_apart_; }
  bool varies() const { return tells_samples_apart_ || changes_in_time_; }

  // False if the file has no such scalar.
  bool look_at(const storage::Container& file, const SampleLayout& layout, bool trains,
               storage::BlockCache& cache) {
    std::optional<Scalar> scalar;
    input_error_of([&] { scalar.emplace(file, name_, layout, cache); });
    if (!scalar) return false;
    const int steps = scalar->changes_in_time() ? layout.steps : 1;
    for (int sample = 0; sample < std::max(layout.samples, 1); ++sample) {
      if (!std::isfinite(scalar->at({sample, 0}))) return false;
      for (int step = 0; trains && step < steps; ++step) {
        const double value = scalar->at({sample, step});
        if (step == std::ssize(first_)) first_.push_back(value);
        tells_samples_apart_ |= std::islessgreater(value, first_[step]);
        changes_in_time_ |= std::islessgreater(value, scalar->at({sample, 0}));
      }
    }
    return true;
  }

 private:
  std::string name_;
  bool is_parameter_;
  std::vector<double> first_;  // the value that was first seen at each step
  bool tells_samples_apart_ = false;
  bool changes_in_time_ = false;
};

// Datasets come before attributes, which often repeat them.
std::vector<ScalarCandidate> scalar_candidates(const FoldedFile& file, const DataConfig& data) {
  std::vector<std::string> names = file.names();
  std::erase_if(names, [&](const std::string& name) {
    bool is_small = false;
    input_error_of([&] { is_small = !file.is_auxiliary(name) && file.open(name, "")->shape().size() <= 2; });
    return !is_small || std::ranges::count(data.input, name) + std::ranges::count(data.target, name) > 0;
  });
  const std::string group = file.group_pattern();
  for (const std::string& owner : {std::string(), group, data.input.front()}) {
    for (const std::string& name : file.attribute_names(owner)) {
      if (!file.numeric_attribute(owner, name).empty())
        names.push_back(!group.empty() && owner == group ? fmt::format("{}/{}", group, name) : name);
    }
  }
  const std::vector<std::string> listed = file.attribute_texts("", "simulation_parameters");
  std::vector<ScalarCandidate> candidates;
  std::set<std::string> taken;
  for (const std::string& name : names) {
    if (is_bookkeeping(name) || !taken.insert(name.substr(name.rfind('/') + 1)).second) continue;
    candidates.emplace_back(name, lies_in_group_called(name, kParameterGroups) ||
                                      is_called(name, kParameterNames) ||
                                      std::ranges::count(listed, name) > 0);
  }
  return candidates;
}

}  // namespace

FoundScalars find_scalars(const DataLayout& layout, const Reading& reading) {
  constexpr size_t kFilesForAHint = 32;
  const DataConfig& data = reading.config.data;
  const FoldedFile first(open_container(layout.train.front()), data.input);
  if (first.holds_one_image()) return {};
  std::vector<ScalarCandidate> candidates = scalar_candidates(first, data);
  std::vector<std::filesystem::path> paths = layout.train;
  paths.insert(paths.end(), layout.validation.begin(), layout.validation.end());
  for (size_t i = 0; i < paths.size() && !candidates.empty(); ++i) {
    if (i % (paths.size() / kFilesForAHint + 1) != 0 &&
        std::ranges::none_of(candidates, &ScalarCandidate::is_parameter))
      continue;
    const auto file = open_container(paths[i]);
    const VolumeFile fields(*file, reading);
    const SampleLayout samples = fields.sample_layout();
    std::vector<ScalarCandidate> kept;
    for (ScalarCandidate& candidate : candidates) {
      if (candidate.look_at(*file, samples, i < layout.train.size(), reading.cache))
        kept.push_back(std::move(candidate));
    }
    candidates = std::move(kept);
  }
  FoundScalars found;
  for (const ScalarCandidate& candidate : candidates) {
    if (candidate.varies())
      (candidate.is_parameter() && candidate.tells_samples_apart() ? found.parameters : found.others)
          .push_back(candidate.name());
  }
  return found;
}

}  // namespace ag
