#include "model/stored_normalization.h"

#include "model/stored_arrays.h"

namespace ag {
namespace {

constexpr const char* kInput = "/normalization/input";
constexpr const char* kTarget = "/normalization/target";
constexpr const char* kTrueTarget = "/normalization/true_target";
constexpr const char* kBoundsName = "/normalization/input_bounds";
constexpr const char* kSharingName = "/normalization/sharing";
constexpr const char* kTypicalName = "/normalization/typical";
constexpr const char* kQuantilesName = "/normalization/quantiles";

constexpr std::array kTypical{&Reference::centre,       &Reference::spread,      &Reference::width,
                              &Reference::noise,        &Reference::contrast,    &Reference::background,
                              &Reference::padded_below, &Reference::padded_above};
constexpr std::array kHistograms{&Reference::stored, &Reference::aligned};

void add_scaling(hdf5::OutputFile& file, const std::string& name, const Scaling& scaling) {
  add_list<double>(file, name + "_offset", scaling.offset);
  add_list<double>(file, name + "_scale", scaling.scale);
}

Scaling read_scaling(const hdf5::InputFile& file, const std::string& name, int channels) {
  return {read_list<double>(file, name + "_offset", channels),
          read_list<double>(file, name + "_scale", channels)};
}

void add_robust(hdf5::OutputFile& file, const RobustScaling& robust) {
  std::vector<double> bounds;
  std::vector<int64_t> sharing;
  std::vector<double> typical;
  std::vector<float> quantiles;
  for (const auto& [low, high] : robust.common.bounds) bounds.insert(bounds.end(), {low, high});
  for (const Reference& reference : robust.references) {
    sharing.push_back(static_cast<int64_t>(reference.sharing));
    for (const auto figure : kTypical) typical.push_back(reference.*figure);
    for (const auto histogram : kHistograms)
      std::ranges::copy(reference.*histogram, std::back_inserter(quantiles));
  }
  const int64_t inputs = std::ssize(sharing);
  add_scaling(file, kInput, robust.common);
  add_list<int64_t>(file, kSharingName, sharing);
  file.add<double>(kBoundsName, {inputs, 2}, bounds, hdf5::Storage::checksummed);
  file.add<double>(kTypicalName, {inputs, kTypical.size()}, typical, hdf5::Storage::checksummed);
  file.add<float>(kQuantilesName, {inputs, kHistograms.size(), kQuantiles}, quantiles,
                  hdf5::Storage::checksummed);
}

RobustScaling read_robust(const hdf5::InputFile& file, Task task, int inputs) {
  const std::vector<int64_t> sharing = read_list<int64_t>(file, kSharingName, inputs);
  const std::vector<double> bounds = read_array<double>(file, kBoundsName, {inputs, 2});
  const std::vector<double> typical = read_array<double>(file, kTypicalName, {inputs, kTypical.size()});
  const std::vector<float> quantiles =
      read_array<float>(file, kQuantilesName, {inputs, kHistograms.size(), kQuantiles});
  RobustScaling robust;
  robust.task = task;
  robust.common = read_scaling(file, kInput, inputs);
  auto next_figure = typical.begin();
  auto next_quantile = quantiles.begin();
  for (size_t c = 0; c < sharing.size(); ++c) {
    if (sharing[c] < 0 || sharing[c] > static_cast<int64_t>(Sharing::never) ||
        bounds[2 * c] > bounds[2 * c + 1])
      refuse("{}: its /normalization makes no sense", file.path().string());
    robust.common.bounds.push_back({bounds[2 * c], bounds[2 * c + 1]});
    Reference& reference = robust.references.emplace_back();
    reference.sharing = static_cast<Sharing>(sharing[c]);
    for (const auto figure : kTypical) reference.*figure = *next_figure++;
    for (const auto histogram : kHistograms) {
      for (float& quantile : reference.*histogram) quantile = *next_quantile++;
    }
  }
  return robust;
}

}  // namespace

void add_normalization(hdf5::OutputFile& file, const Normalization& normalization) {
  if (normalization.mode == Normalize::robust) add_robust(file, normalization.robust);
  add_scaling(file, kInput, normalization.input);
  add_scaling(file, kTarget, normalization.target);
  add_scaling(file, kTrueTarget, normalization.true_target);
}

Normalization read_normalization(const hdf5::InputFile& file, const DataConfig& data, int inputs,
                                 int outputs) {
  Normalization normalization{.mode = data.normalize.value()};
  if (data.normalize == Normalize::robust) normalization.robust = read_robust(file, data.task, inputs);
  if (data.normalize == Normalize::dataset) normalization.input = read_scaling(file, kInput, inputs);
  if (data.task == Task::regress && data.normalize_target)
    normalization.target = read_scaling(file, kTarget, outputs);
  if (file.has(std::string(kTrueTarget) + "_scale"))
    normalization.true_target = read_scaling(file, kTrueTarget, outputs);
  return normalization;
}

}  // namespace ag
