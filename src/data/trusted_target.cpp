#include "data/trusted_target.h"

#include "base/error.h"
#include "data/outliers.h"

namespace ag {
namespace {

// The range of one volume's target in each channel, without its lone outliers.
std::vector<Range> coherent_targets(const Volume& volume) {
  const Survey& survey = volume.survey;
  std::vector<Range> ranges;
  std::vector<Range> coherent;
  for (size_t c = 0; c < survey.target.size(); ++c) {
    const Distribution& distribution = survey.target_distributions[c];
    // The rare values of a sparse target are what there is to learn.
    const bool is_in_doubt = !distribution.is_discrete && has_outliers(survey.target[c], distribution);
    if (is_in_doubt && coherent.empty())
      coherent = coherent_ranges(volume, &Block::target, survey.target_distributions);
    ranges.push_back(range_of(survey.target[c]));
    if (!is_in_doubt) continue;
    ranges.back() = coherent[c];
    for (const Padding& padding : distribution.padding) ranges.back().include({padding.value, padding.value});
  }
  return ranges;
}

bool has_lone_outliers(const Moments& all, const Range& coherent) {
  return all.low < coherent.low || all.high > coherent.high;
}

bool input_explains(const Survey& survey, size_t channel, const Range& coherent) {
  const Extremes& target = survey.target_extremes[channel];
  const auto is_explained = [&](const Extremes::Voxel& voxel) {
    return coherent.holds(voxel.value) || peaks_at(survey.input_extremes, voxel);
  };
  return (is_explained(target.low) && is_explained(target.high)) ||
         has_such_extremes(survey.input, survey.input_distributions, survey.target[channel],
                           survey.target_distributions[channel]);
}

}  // namespace

std::vector<TrustedTarget> trusted_targets(std::span<const Volume> train, std::span<const Volume> validation,
                                           bool is_forecast) {
  std::vector<std::vector<Range>> coherent;
  for (const Volume& volume : train) coherent.push_back(coherent_targets(volume));
  std::vector<TrustedTarget> targets(coherent.front().size());
  for (size_t c = 0; c < targets.size(); ++c) {
    size_t affected = 0;
    size_t explained = 0;
    for (size_t i = 0; i < train.size(); ++i) {
      if (!has_lone_outliers(train[i].survey.target[c], coherent[i][c])) continue;
      ++affected;
      explained += input_explains(train[i].survey, c, coherent[i][c]) ? 1 : 0;
    }
    // Peaks that most volumes have are the task. But a forecast's would be in its inputs too.
    const bool are_real =
        affected == 0 || 2 * explained > affected || (!is_forecast && 2 * affected > train.size());
    Range bounds;
    for (size_t i = 0; i < train.size(); ++i) {
      const Survey& survey = train[i].survey;
      if (survey.target[c].count > 0)
        bounds.include(room_for_tails(survey.target_distributions[c], coherent[i][c]));
    }
    for (const Volume& volume : train) {
      const bool is_hot = !are_real && has_lone_outliers(volume.survey.target[c], bounds);
      targets[c].moments +=
          is_hot ? volume.survey.target_distributions[c].connected : volume.survey.target[c];
      if (is_hot) targets[c].hot_volumes.push_back(volume.name);
    }
    if (targets[c].hot_volumes.empty()) continue;
    for (const Volume& volume : validation) bounds.include(coherent_targets(volume)[c]);
    targets[c].bounds = bounds;
  }
  return targets;
}

// It would set the scale, be all that the model learns, and make R2 look perfect. But it may be a real
// plateau, so it cannot just be left out. Zero usually is one.
void require_no_undeclared_fill(const Volume& volume) {
  constexpr double kFarWidths = 8;
  for (const Distribution& target : volume.survey.target_distributions) {
    for (const Padding& padding : target.padding) {
      if (padding.value == 0 || (target.is_discrete && !padding.is_border) ||
          range_of(target.connected).holds(padding.value) ||
          widths_away(padding.value, target) <= kFarWidths) {
        continue;
      }
      refuse(
          "{}: many targets are {:g}, far from the rest, which lie from {:.4g} to {:.4g}; if that marks "
          "missing "
          "values, give it as the dataset's _FillValue attribute or set data.mask, and if it is real, set "
          "data.normalize = \"dataset\"",
          volume.target_place, padding.value, target.bulk.low, target.bulk.high);
    }
  }
}

}  // namespace ag
