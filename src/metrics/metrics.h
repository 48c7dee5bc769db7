// From sums over voxels to the figures that users read. A figure that is not defined is NaN.
#pragma once

#include <cmath>

#include "compile/inference.h"
#include "data/normalize.h"
#include "metrics/length_unit.h"
#include "metrics/object_matching.h"
#include "metrics/sparse_counts.h"

namespace ag {

struct Figure {
  const char* key;
  const char* heading;
  double value;
  LengthUnit unit = LengthUnit::none;
  bool is_count = false;
};

// For people: four digits, and the unit of a distance.
std::string format_figure(const Figure& figure);

// Which there are depends on the task alone, so all lists of one kind line up.
using Figures = std::vector<Figure>;

double figure(const Figures& figures, std::string_view key);

// A class, a label, a region or a regressed channel.
struct PartScores {
  int64_t label;  // of a region, its place in data.regions
  double voxels;  // that truly have the class, or have a value
  Figures figures;
  std::string name;               // empty if it has none
  std::string title;              // for the rows of tables: a class's label and name, or a region's name
  double persistence_rmse = NAN;  // of a forecast of values
};

// How much of the data has a class label. A regression counts nothing here.
struct LabelCoverage {
  double unlabelled_share() const { return present > 0 ? unlabelled / present : 0; }

  // As scribbles are. A score over such labels is no measure of the whole segmentation.
  bool is_sparse() const { return unlabelled_share() > 0.5; }

  double unlabelled = 0;
  double present = 0;  // the voxels that are within the mask and have an input
};

LabelCoverage label_coverage(const Survey& survey);

// For people: "sparse labels, on 2.1% of the voxels". The second is a sentence, or empty for dense labels.
std::string describe_sparse(const LabelCoverage& coverage);
std::string sparse_caveat(const LabelCoverage& coverage);

struct Scores {
  std::filesystem::path file;
  std::string name;
  Head head = Head::softmax;
  double voxels = 0;
  Figures figures;
  std::vector<PartScores> parts;
  std::vector<PartScores> regions;            // if there are any, the means are over these
  SparseCounts counts;                        // as in VolumeSums
  LengthUnit length_unit = LengthUnit::none;  // of hd95
  const char* judged_by = "";                 // the key of an error that stands in for R2, to suit the loss
  LabelCoverage coverage;

  // True classes by predicted ones. Empty unless each voxel has one of several classes.
  std::vector<double> confusion() const;

  // Gives the figures of objects their values, which are NaN until then.
  void set_objects(const ObjectCounts& objects);

  // Lower is better.
  double badness() const;
};

// Tallies in the form that is kept.
struct TallySums {
  static auto fields(auto& self) { return std::tie(self.counts, self.errors); }

  TallySums() = default;
  TallySums(const Tallies& tallies, Head head);

  TallySums& operator+=(const TallySums& other);

  SparseCounts counts;  // to classify
  Tallies errors;       // to regress
};

// All that is needed to score one volume, in the file's units.
struct VolumeSums {
  struct Distance {
    size_t part;  // regions count on from the last class
    double hd95;
  };

  static auto fields(auto& self) {
    return std::tie(self.file, self.name, self.tallies, self.targets, self.persistence, self.distances,
                    self.length_unit, self.coverage, self.objects);
  }

  // Starts from a surveyed volume.
  explicit VolumeSums(const Volume& volume);
  VolumeSums() = default;

  std::string file;
  std::string name;
  TallySums tallies;
  std::vector<Moments> targets;  // to regress
  std::vector<double> persistence;
  std::vector<Distance> distances;            // for the classes that the volume truly has
  LengthUnit length_unit = LengthUnit::none;  // none if they were not measured
  LabelCoverage coverage;
  std::optional<ObjectCounts> objects;  // if they were found and matched
};

// The scores of some volumes. Each volume's own are worked out when they are asked for, since they take far
// more memory than its sums.
class Evaluation {
 public:
  Evaluation() = default;

  // A file's volumes must be next to each other. `outputs` is the model's number of them.
  Evaluation(std::vector<VolumeSums> volumes, const Config& config, int outputs);

  size_t volumes() const { return volumes_.size(); }
  Scores volume(size_t index) const { return scores_of(volumes_[index]); }

  // The same, but with all the volumes of a file taken together.
  std::vector<Scores> files() const;

  // A class's figures are means over files; all else is pooled over voxels or objects.
  const Scores& overall() const { return overall_; }

  // Why overall figures are left out, a sentence each.
  const std::vector<std::string>& omissions() const { return omissions_; }

 private:
  Scores scores_of(const VolumeSums& sums) const;
  void average_over_files();
  void average_relative_errors();

  std::vector<VolumeSums> volumes_;
  Config config_;
  int outputs_ = 0;
  Scores overall_;
  std::vector<std::string> omissions_;
};

// Whether a class or label counts in the means over classes, which leave the background out.
bool is_foreground(int64_t label, const Config& config);

}  // namespace ag
