#include "data/hold_out.h"

#include <set>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "data/case_files.h"

namespace ag {
namespace {

// At least one, and never all.
int64_t share_of(int64_t count, double fraction) {
  return std::clamp<int64_t>(std::llround(static_cast<double>(count) * fraction), 1, count - 1);
}

std::string hold_out_files(std::vector<Volume>& train, std::vector<Volume>& validation,
                           const std::vector<std::filesystem::path>& files, const DataConfig& data) {
  // Not the run's seed, so that runs with different seeds are scored on the same files.
  const std::vector<size_t> order = Random{0}.permutation(files.size());
  std::set<std::filesystem::path> held;
  for (int64_t i = 0; i < share_of(std::ssize(files), data.validation_fraction); ++i)
    held.insert(files[order[i]]);
  const auto first_held = std::stable_partition(
      train.begin(), train.end(), [&](const Volume& volume) { return !held.contains(volume.file); });
  validation.assign(std::make_move_iterator(first_held), std::make_move_iterator(train.end()));
  train.erase(first_held, train.end());
  std::vector<std::string> names;
  names.reserve(held.size());
  for (const std::filesystem::path& file : held)
    names.push_back(has_case(data.input.front()) ? Case(file, data).name() : file.filename().string());
  return fmt::format("{} of {} files: {}", held.size(), files.size(), list_some(names));
}

// Whole samples, since the steps of one are alike.
std::string hold_out_samples(std::vector<Volume>& train, std::vector<Volume>& validation, double fraction) {
  const int samples = train.back().sample + 1;
  const int64_t held = share_of(samples, fraction);
  const auto first = std::ranges::lower_bound(train, samples - held, {}, &Volume::sample);
  validation.assign(std::make_move_iterator(first), std::make_move_iterator(train.end()));
  train.erase(first, train.end());
  return fmt::format("the last {} of {} samples", held, samples);
}

// A forecast must not be validated from a step that was a training target, so `lead` steps between the two
// are dropped.
std::string hold_out_steps(std::vector<Volume>& train, std::vector<Volume>& validation, double fraction,
                           int lead) {
  const int64_t held = share_of(std::ssize(train) - lead, fraction);
  validation.assign(std::make_move_iterator(train.end() - held), std::make_move_iterator(train.end()));
  train.resize(train.size() - held - lead);
  return "the last " + count_of(held, "time step");
}

// Neighbouring voxels are alike, so a gap keeps the score honest. An open axis is cut if there is one.
std::string hold_out_slab(std::vector<Volume>& train, std::vector<Volume>& validation, const Config& config) {
  const Volume& whole = train.front();
  constexpr int kShortestCut = 4;
  const int axis = std::ranges::max(std::array{0, 1, 2}, {}, [&](int a) {
    return std::pair(config.model.boundary[a] == Boundary::open && whole.extent[a] >= kShortestCut,
                     whole.extent[a]);
  });
  const int length = whole.extent[axis];
  if (length < kShortestCut) {
    refuse("data.validation_fraction: {} is {}, too small to split", whole.name, describe(whole.extent));
  }
  const int gap = std::clamp(length / 20, 1, 16);
  const auto held =
      static_cast<int>(share_of(length - gap, config.data.validation_fraction * length / (length - gap)));
  Box kept{.extent = whole.extent};
  Box slab = kept;
  kept.extent[axis] = length - held - gap;
  slab.origin[axis] = length - held;
  slab.extent[axis] = held;
  validation.clear();
  for (Volume& volume : train) {
    validation.push_back(volume.cropped(slab));
    volume = volume.cropped(kept);
  }
  return fmt::format("the slab {} = {} to {}, after a gap of {}", "zyx"[axis], slab.origin[axis], length - 1,
                     gap);
}

}  // namespace

std::string hold_out(std::vector<Volume>& train, std::vector<Volume>& validation, const Config& config) {
  const DataConfig& data = config.data;
  std::vector<std::filesystem::path> files;
  for (const Volume& volume : train) {
    if (files.empty() || files.back() != volume.file) files.push_back(volume.file);
  }
  if (files.size() > 1) return hold_out_files(train, validation, files, data);
  if (train.back().sample > 0) return hold_out_samples(train, validation, data.validation_fraction);
  if (std::ssize(train) > 1 + data.lead) {
    return hold_out_steps(train, validation, data.validation_fraction, data.lead);
  }
  return hold_out_slab(train, validation, config);
}

std::vector<std::string> find_overlap(std::span<const Volume> train, std::span<const Volume> validation) {
  std::set<std::pair<uint64_t, Extent>> inputs;
  for (const Volume& volume : train) inputs.emplace(volume.survey.input_digest, volume.extent);
  std::vector<std::string> names;
  for (const Volume& held : validation) {
    if (inputs.contains({held.survey.input_digest, held.extent})) names.push_back(held.name);
  }
  return names;
}

}  // namespace ag
