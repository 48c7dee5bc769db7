// From sums over voxels to the figures that users read. A figure that is not defined is NaN.
#pragma once

#include <cmath>

#include "data/normalize.h"
#include "model/inference.h"

namespace ag {

struct Figure {
  const char* key;
  const char* heading;
  double value;
};

// Which there are depends on the task alone, so all lists of one kind line up.
using Figures = std::vector<Figure>;

double figure(const Figures& figures, std::string_view key);

// A class, a label or a regressed channel.
struct PartScores {
  int64_t label;
  double voxels;  // that truly have the class, or have a value
  Figures figures;
};

struct Scores {
  std::filesystem::path file;
  std::string name;
  Head head = Head::softmax;
  double voxels = 0;
  Figures figures;
  std::vector<PartScores> parts;
  std::vector<double> confusion;  // for one of several classes

  // Lower is better.
  double badness() const;
};

// All that is needed to score one volume, in the file's units.
struct VolumeSums {
  static auto fields(auto& self) {
    return std::tie(self.file, self.name, self.tallies, self.targets, self.persistence, self.distances);
  }

  // Starts from a surveyed volume.
  explicit VolumeSums(const Volume& volume);
  VolumeSums() = default;

  std::filesystem::path file;
  std::string name;
  Tallies tallies;
  std::vector<Moments> targets;  // to regress
  std::vector<double> persistence;
  std::vector<double> distances;  // each class's 95% Hausdorff distance, where that was measured
};

struct Evaluation {
  std::vector<Scores> volumes;
  Scores overall;  // a class's figures are means over files; all else is pooled over voxels
};

Evaluation evaluation_of(std::span<const VolumeSums> volumes, const Config& config);

}  // namespace ag
