#include "engine/prediction_file.h"

#include <limits>

#include "io/output_file.h"

namespace ag {
namespace {

io::Shape shape_of(const Predicted& predicted, std::optional<int> channels) {
  io::Shape shape(predicted.extent.begin(), predicted.extent.end());
  if (channels) shape.insert(shape.begin(), *channels);
  if (predicted.frames > 0) shape.insert(shape.begin(), predicted.frames);
  return shape;
}

// Labels take the smallest type that has room for them and, at its top, for the fill value.
template <class Label, class... Wider>
void add_class_map(io::OutputFile& file, const Predicted& predicted, std::span<const int64_t> classes) {
  constexpr Label kFill = std::numeric_limits<Label>::max();
  if constexpr (sizeof...(Wider) > 0) {
    if (std::ranges::min(classes) < 0 || std::ranges::max(classes) >= kFill) {
      return add_class_map<Wider...>(file, predicted, classes);
    }
  }
  const int64_t voxels = voxel_count(predicted.extent);
  std::vector<Label> labels;
  labels.reserve(predicted.planes.size() / classes.size());
  for (size_t first = 0; first < predicted.planes.size(); first += voxels * classes.size()) {
    const auto planes = std::span(predicted.planes).subspan(first, voxels * classes.size());
    for (int64_t v = 0; v < voxels; ++v) {
      labels.push_back(std::isnan(planes[v]) ? kFill
                                             : static_cast<Label>(classes[likeliest(planes, voxels, v)]));
    }
  }
  file.add<Label>("labels", shape_of(predicted, {}), labels, io::Storage::plain, kFill);
}

void add_flags(io::OutputFile& file, const Predicted& predicted, int channels) {
  constexpr uint8_t kFill = 255;
  std::vector<uint8_t> flags(predicted.planes.size());
  std::ranges::transform(predicted.planes, flags.begin(), [](float chance) -> uint8_t {
    return std::isnan(chance) ? kFill : chance > 0.5F ? 1 : 0;
  });
  file.add<uint8_t>("labels", shape_of(predicted, channels), flags, io::Storage::plain, kFill);
}

}  // namespace

void save_predictions(const Predicted& predicted, const Model& model, const std::filesystem::path& path) {
  io::OutputFile::write(path, [&](io::OutputFile& file) {
    const Head head = model.config.head();
    const std::span<const int64_t> classes = model.config.data.classes;
    file.add<float>("predictions", shape_of(predicted, model.outputs), predicted.planes, io::Storage::plain);
    if (head == Head::softmax) {
      file.set_attribute("predictions", "classes", classes);
      add_class_map<uint8_t, uint16_t, int64_t>(file, predicted, classes);
    }
    if (head == Head::sigmoid) add_flags(file, predicted, model.outputs);
    if (!predicted.spacing) return;
    file.set_attribute<double>("predictions", "element_size_um", *predicted.spacing);
    if (head != Head::linear) file.set_attribute<double>("labels", "element_size_um", *predicted.spacing);
  });
}

}  // namespace ag
