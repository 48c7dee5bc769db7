// Planes through a volume, which show its input, its truth and a prediction.
#pragma once

#include "model/model_file.h"

namespace ag {

// Of a target with more channels, reports draw the first few.
inline constexpr int kMostDrawnChannels = 3;

// Also samples the voxels that focus_of() goes by.
SurveyPlan with_focus(SurveyPlan plan);

// A voxel among the labelled ones that the volume's survey sampled, or else its middle.
Extent focus_of(const Volume& volume, const Config& config);

// As nearly centred on the voxel as the volume allows.
Box box_around(const Extent& voxel, const Extent& extent, const Extent& volume);

// As much of a volume as is worth drawing.
Extent drawn_extent(const Extent& volume);

// Calls body(position) for each voxel, x fastest.
template <class Body>
void for_each_position(const Box& box, const Body& body) {
  for (int z = 0; z < box.extent[0]; ++z) {
    for (int y = 0; y < box.extent[1]; ++y) {
      for (int x = 0; x < box.extent[2]; ++x)
        body(Extent{box.origin[0] + z, box.origin[1] + y, box.origin[2] + x});
    }
  }
}

int64_t index_in(const Box& box, const Extent& position);

// In the file's units, or as class indices, or as the numbers of objects. NaN where there is none.
struct VoxelValues {
  double input = NAN;
  double truth = NAN;
  double predicted = NAN;
};

// Drawings are in float32, so values with a large offset are drawn less a baseline: "truth − 1e+09".
std::string less_baseline(const std::string& heading, double baseline);

class Slices {
 public:
  // Of the box of the volume, through the focus. The model must outlive this. If it finds objects, the true
  // ones are read here, and fill() ignores the truth that it is given.
  Slices(const Model& model, const Volume& volume, const Box& box, const Extent& focus);

  // Of the target, and the one of the input that is drawn beside each.
  int channels() const { return std::min(model_.target_channels(), kMostDrawnChannels); }
  int input_beside(int channel) const { return std::min(channel, model_.inputs - 1); }

  bool crosses(const Box& part) const;

  // Takes what it needs of one channel from a part of the volume.
  void fill(int channel, const Box& part, const std::function<VoxelValues(const Extent&)>& values_at);

  // Says which part of the volume this is, and what the drawing leaves out.
  std::string describe() const;

  std::string html() const;

 private:
  struct Cut {
    Box box;
    int normal;
    int down;
    int across;
    std::vector<std::vector<VoxelValues>> channels;  // each row by row, less the baselines
  };

  VoxelValues& voxel_of(Cut& cut, int channel, const Extent& position) const;
  void read_true_objects(const Volume& volume);
  bool draws_objects() const { return model_.config->data.finds_objects(); }
  double length(int axis) const;
  std::vector<float> all_values(int channel, float (*pick)(const VoxelValues&)) const;
  std::array<std::string, 4> headings(int channel) const;  // input, truth, prediction and error
  std::string planes(int channel) const;
  std::string profile(int channel) const;

  const Model& model_;
  std::optional<Spacing> spacing_;
  Scaling input_units_;
  Extent origin_;  // of the volume within its file
  bool is_resampled_;
  bool rises_;  // whether y and z run up the page, so that a scan has its head and its front at the top
  Box box_;
  bool is_whole_;
  std::vector<Cut> cuts_;
};

}  // namespace ag
