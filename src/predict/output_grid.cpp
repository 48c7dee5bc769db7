#include "predict/output_grid.h"

namespace ag {

OutputGrid::OutputGrid(const VolumeFile& input, bool in_stored_order, int rollout)
    : frames_{std::max(input.samples(), 1), std::max(input.steps(), 1), std::max(rollout, 1)} {
  const Field& field = input.first_input();
  const std::string& letters = field.axes().letters;
  std::string own = "zyx";
  if (in_stored_order) {
    // An axis that the input lacks comes first.
    std::ranges::stable_sort(own, {}, [&](char letter) { return letters.find(letter) + 1; });
    const std::vector<storage::AxisTags::Tag> tags = field.dataset().axis_tags().tags;
    const size_t time = letters.find('t');
    stacks_frames_ = rollout == 0 && time < tags.size() && tags[time].name == "z" &&
                     time < letters.find(own[1]) && letters.find(own[0]) == std::string::npos;
  }
  if (input.samples() > 0) leading_axes_ += 'n';
  if (rollout > 0 || (input.steps() > 0 && !stacks_frames_)) leading_axes_ += rollout > 0 ? "tr" : "t";
  for (int axis = 0; axis < 3; ++axis) order_[own.find(field.own_axis(axis))] = axis;
  for (const char letter : letters) {
    const size_t axis = letter == 't' && stacks_frames_ ? 0 : own.find(letter);
    input_axes_ += axis == std::string::npos ? letter : "zyx"[axis];
  }
}

}  // namespace ag
