// Persistence is the forecast that nothing changes: the baseline that a forecasting model has to beat.
#pragma once

#include <cmath>
#include <vector>

namespace ag {

// What that forecast costs in one channel.
struct Persistence {
  double error = 0;     // summed squares, or wrong labels
  double compared = 0;  // voxels with a value at both times
  double counted = 0;   // voxels with a target

  Persistence& operator+=(const Persistence& other) {
    return *this = {error + other.error, compared + other.compared, counted + other.counted};
  }
};

// For each channel, of forecasting `earlier` where the truth is `target`. Both are (voxel, pitch), with NaN
// where there is no value.
template <class T>
std::vector<Persistence> persistence_of(const std::vector<T>& target, const std::vector<T>& earlier,
                                        int channels, int pitch, bool are_labels) {
  std::vector<Persistence> costs(channels);
  for (int c = 0; c < channels; ++c) {
    for (size_t i = c; i < target.size(); i += pitch) {
      const double change = double{target[i]} - earlier[i];
      costs[c].counted += std::isnan(target[i]) ? 0 : 1;
      if (std::isnan(change)) continue;
      costs[c].compared += 1;
      costs[c].error += !are_labels ? change * change : change == 0 ? 0 : 1;
    }
  }
  return costs;
}

}  // namespace ag
