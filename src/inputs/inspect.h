#pragma once

#include "data/moments.h"
#include "device/device.h"
#include "storage/affine.h"
#include "storage/shape.h"

namespace ag {

struct InspectRequest {
  std::filesystem::path file;
  std::string dataset;  // optional: only this one, with its statistics, as for a file of one image
  std::vector<std::string> overrides;
  DeviceOptions device;
};

// Of all of a dataset's values, once unpacked. Missing ones include those that are not finite.
struct ValueSummary {
  double low = NAN;
  double high = NAN;
  double mean = NAN;
  int64_t missing = 0;
  std::optional<std::vector<int64_t>> labels;  // if the values are whole numbers, and few enough for classes
};

// A dataset as the program would read it.
struct InspectedDataset {
  std::string name;
  std::string pattern;  // such as "*/raw", if it is in one of a group for each sample
  storage::Shape stored_shape;
  std::string type;
  std::string storage;
  std::string packing;
  std::string problem;  // why it is no volume, in which case the next six say nothing
  std::string axes;
  std::string axes_source;
  std::array<int, 4> shape{};  // c, z, y, x
  int samples = 0;             // 0 without that axis, and likewise
  int steps = 0;
  std::optional<Spacing> spacing;
  bool is_uncalibrated = false;           // its file gives a size of 1 pixel, in place of a spacing
  std::optional<storage::Affine> affine;  // its indices are along x, y and z
  std::optional<ValueSummary> values;
};

struct Inspection {
  std::vector<InspectedDataset> datasets;
  bool is_single = false;
  std::vector<std::string> others;  // the names of what a file of one image has beside that, such as labels
  std::vector<std::string> groups;  // if there is one for each sample
  std::string found_axes;           // what data.axes must be for a simulation to be read as is shown
};

Inspection inspect(const InspectRequest& request, const Context& context);

}  // namespace ag
