// Drops the components of a label map that are small beside the largest. docs/training.md has the rule.
#pragma once

#include "base/error.h"
#include "config/config.h"
#include "data/components.h"
#include "data/packed_runs.h"

namespace ag {

// Each number is a share of the largest component's voxels, below which a component is dropped: 0 keeps all,
// and 1 only the largest.
struct ComponentRule {
  bool drops_any() const;

  double foreground = 0;        // for all classes together, which comes first
  std::vector<double> classes;  // by class index
};

// What predict.clean_up comes to. Refuses a label that is no foreground class.
ComponentRule component_rule_of(const Config& config);

class TooManyComponents : public InputError {
 public:
  TooManyComponents();
};

// The components of a volume's classes, and of its foreground as a whole. Corners connect.
class ClassComponents {
 public:
  // The tiles hold the runs of class indices but the background's. A negative label is no class, and no
  // foreground. Throws TooManyComponents if they outgrow `most_bytes`.
  ClassComponents(std::span<const PackedRuns> tiles, const Grid& volume, size_t most_bytes);

  // Of the classes.
  std::span<const Component> list() const { return of_classes_.list; }

  // For each in list().
  std::vector<bool> dropped_by(const ComponentRule& rule) const;

  // For each run of one of the tiles, its component's index in list(), or -1 for a run of no class.
  std::vector<int64_t> indices_of(const LabelRuns& runs, const Box& tile) const;

 private:
  Components of_classes_;
  std::vector<int64_t> enclosing_voxels_;  // for each, those of the foreground component that holds it
};

// Takes the runs that the rule drops out of the tiles, which makes them background.
void apply_clean_up(const ComponentRule& rule, std::span<PackedRuns> tiles, const Grid& volume,
                    size_t most_bytes);

// Class indices as kernels and blocks have them, with `unlabelled` in place of NaN.
std::vector<int16_t> as_labels(std::span<const float> indices, int16_t unlabelled);

}  // namespace ag
