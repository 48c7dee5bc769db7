#include "data/samples.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "storage/memory_container.h"

namespace ag {
namespace {

// Its arrays are named after the keys that they serve: "input" for data.input, and so on.
class SampleContainer final : public storage::MemoryContainer {
 public:
  SampleContainer(const std::filesystem::path& name, const anisogrid::Sample& sample)
      : MemoryContainer(name) {
    add_view("input", sample.input, sample.spacing);
    if (sample.target) add_view("target", *sample.target, sample.spacing);
    if (sample.mask) add_view("mask", *sample.mask, sample.spacing);
  }

  std::vector<std::string> names_for(const std::string& key,
                                     std::vector<std::string> /*configured*/) const override {
    const std::string name = key.substr(key.find('.') + 1);
    if (has(name)) return {name};
    refuse("{}: it has no {}{}", path().string(), name,
           name == "mask" ? ", but data.mask is set, or another sample has one; give it a mask, or give none "
                            "and pass `overrides` data.mask=\"\""
                          : "");
  }

 private:
  void add_view(const std::string& name, const anisogrid::ArrayView& view,
                const std::optional<Spacing>& spacing) {
    const bool is_complex = view.dtype == "complex64" || view.dtype == "complex128";
    std::string dtype = view.dtype == "bool" ? "uint8" : view.dtype;
    if (is_complex) dtype = dtype == "complex64" ? "float32" : "float64";
    const auto index = std::ranges::find(storage::kNumberNames, dtype) - storage::kNumberNames.begin();
    if (index == std::ssize(storage::kNumberNames)) {
      refuse("{}:/{}: its type is \"{}\"; expected one of bool, {}, complex64, complex128", path().string(),
             name, dtype, fmt::join(storage::kNumberNames, ", "));
    }
    add(name, {.first = view.first,
               .type = {.number = static_cast<storage::Number>(index),
                        .parts = is_complex ? 2 : 1,
                        .swapped = view.swapped},
               .shape = view.shape,
               .strides = view.strides,
               .spacing = spacing,
               .owner = view.owner});
  }
};

}  // namespace

Samples::Samples(const anisogrid::TrainRequest& request) {
  add(request.train, "data.train", "train");
  add(request.validation, "data.validation", "validation");
}

Samples::Samples(const anisogrid::ModelRequest& request) { add(request.samples, "files", "sample"); }

void Samples::add(std::span<const anisogrid::Sample> samples, const std::string& key, std::string_view word) {
  for (size_t i = 0; i < samples.size(); ++i) {
    const std::filesystem::path& name = names_[key].emplace_back(fmt::format("<{} {}>", word, i));
    containers_.emplace(name, std::make_shared<SampleContainer>(name, samples[i]));
  }
}

std::vector<std::filesystem::path> Samples::names_for(std::string_view key) const {
  const auto found = names_.find(key);
  return found == names_.end() ? std::vector<std::filesystem::path>() : found->second;
}

std::shared_ptr<const storage::Container> Samples::find(const std::filesystem::path& path) const {
  const auto found = containers_.find(path);
  return found == containers_.end() ? nullptr : found->second;
}

void enable_masks(DataConfig& data, std::span<const anisogrid::Sample> samples) {
  const auto has_mask = [](const anisogrid::Sample& sample) { return sample.mask.has_value(); };
  if (data.mask.empty() && std::ranges::any_of(samples, has_mask)) data.mask = "mask";
}

}  // namespace ag
