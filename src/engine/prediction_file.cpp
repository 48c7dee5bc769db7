#include "engine/prediction_file.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/output_file.h"

namespace ag {
namespace {

// Labels take the smallest type that has room for them and, at its top, for the fill value.
template <class Label, class... Wider>
void add_labels(io::OutputFile& file, const io::Shape& shape, std::span<const float> indices,
                std::span<const int64_t> classes) {
  constexpr Label kFill = std::numeric_limits<Label>::max();
  if constexpr (sizeof...(Wider) > 0) {
    if (std::ranges::min(classes) < 0 || std::ranges::max(classes) >= kFill)
      return add_labels<Wider...>(file, shape, indices, classes);
  }
  std::vector<Label> labels(indices.size());
  std::ranges::transform(indices, labels.begin(), [&](float index) {
    return std::isnan(index) ? kFill : static_cast<Label>(classes[static_cast<size_t>(index)]);
  });
  file.add<Label>("labels", shape, labels, io::Storage::plain, kFill);
}

}  // namespace

void save_predictions(const Predicted& predicted, const Volume& volume, std::span<const int64_t> classes,
                      const std::filesystem::path& path) {
  io::OutputFile::write(path, [&](io::OutputFile& file) {
    const auto [z, y, x] = volume.extent;
    file.add<float>("predictions", {std::ssize(predicted.planes) / volume.voxels(), z, y, x},
                    predicted.planes, io::Storage::plain);
    if (volume.spacing) file.set_attribute<double>("predictions", "element_size_um", *volume.spacing);
    if (classes.empty()) return;
    file.set_attribute("predictions", "classes", classes);
    add_labels<uint8_t, uint16_t, int64_t>(file, {z, y, x}, predicted.classes, classes);
    if (volume.spacing) file.set_attribute<double>("labels", "element_size_um", *volume.spacing);
  });
}

}  // namespace ag
