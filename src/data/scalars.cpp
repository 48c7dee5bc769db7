#include "data/scalars.h"

#include "base/error.h"
#include "base/text.h"
#include "data/groups.h"

namespace ag {
namespace {

struct StoredNumbers {
  std::string place;
  storage::Shape shape;
  std::vector<double> values;
  std::shared_ptr<const storage::ArraySource> dataset;  // null for an attribute
};

class ScalarFinder {
 public:
  ScalarFinder(const storage::Container& file, const SampleLayout& layout, storage::BlockCache& cache)
      : file_(file), layout_(layout), cache_(cache) {}

  // The last part of the name may be an attribute of what the rest names.
  std::optional<StoredNumbers> at(const std::string& name) const {
    if (file_.has(name)) return read(file_.open(name, "data.scalars"));
    const size_t slash = name.rfind('/');
    const std::string owner = slash == std::string::npos ? "" : name.substr(0, slash);
    std::vector<double> values = file_.numeric_attribute(owner, name.substr(slash + 1));
    if (values.empty()) return {};
    return StoredNumbers{fmt::format("{}: the attribute {}", file_.path().string(), name),
                         {std::ssize(values)},
                         std::move(values)};
  }

  std::optional<StoredNumbers> of_group(const std::string& name, const std::string& group) const {
    if (is_group_pattern(file_, name)) return at(in_group(name, group));
    if (!is_group_pattern(file_, layout_.first_input)) return {};
    const std::string input = in_group(layout_.first_input, group);
    // Beside the input, and then in each group above that is still the sample's own.
    const size_t star = layout_.first_input.find('*');
    for (size_t slash = input.rfind('/'); slash != std::string::npos && slash > star;
         slash = input.rfind('/', slash - 1)) {
      if (std::optional<StoredNumbers> found = at(input.substr(0, slash + 1) + name)) return found;
    }
    return at(input + "/" + name);
  }

 private:
  StoredNumbers read(const std::shared_ptr<const storage::ArraySource>& dataset) const {
    const storage::ArrayReader reader(dataset, cache_);
    const storage::Shape& shape = dataset->shape();
    if (reader.type().parts > 1 ||
        storage::value_count(shape) > int64_t{std::max(layout_.samples, 1)} * std::max(layout_.steps, 1)) {
      return {dataset->place(), shape};
    }
    std::vector<double> values(storage::value_count(shape));
    reader.read({storage::Shape(shape.size()), shape}, values.data(), storage::dense_strides(shape));
    return {dataset->place(), shape, std::move(values), dataset};
  }

  const storage::Container& file_;
  const SampleLayout& layout_;
  storage::BlockCache& cache_;
};

[[noreturn]] void refuse_scalar_shape(const StoredNumbers& numbers, int samples, int steps) {
  refuse("{}: it is {}, but data.scalars takes one real number, or one for each sample or step, and there {}",
         numbers.place, storage::describe(numbers.shape),
         samples == 0 && steps == 0 ? "is one volume"
                                    : fmt::format("are {} of {}", count_of(std::max(samples, 1), "sample"),
                                                  count_of(std::max(steps, 1), "step")));
}

// How many rows of samples the numbers make.
size_t rows_of(const StoredNumbers& numbers, const SampleLayout& layout) {
  const storage::Shape& shape = numbers.shape;
  const int64_t count = std::ssize(numbers.values);
  const auto is_constant = [&](char letter) {
    return numbers.dataset && is_stated_constant(*numbers.dataset, letter);
  };
  const bool has_one_axis = std::ranges::count(shape, count) > 0;
  const bool is_table = shape.size() == 2;
  const bool of_samples = count == layout.samples && has_one_axis && !is_constant('n');
  const bool of_steps = count == layout.steps && has_one_axis && !is_constant('t');
  if (count == 1) return 1;
  if (of_samples && of_steps && !is_table) {
    refuse(
        "{0}: its {1} numbers could be those of the samples or of the steps; store them as {1}x1 or as 1x{1}",
        numbers.place, count);
  }
  if (of_samples && of_steps) return shape[0];
  if (of_samples) return count;
  if (of_steps) return 1;
  if (count > 0 && shape == storage::Shape{layout.samples, layout.steps}) return layout.samples;
  refuse_scalar_shape(numbers, layout.samples, layout.steps);
}

}  // namespace

Scalar::Scalar(const storage::Container& file, const std::string& name, const SampleLayout& layout,
               storage::BlockCache& cache) {
  const ScalarFinder finder(file, layout, cache);
  std::string lacking;
  for (int sample = 0; sample < std::ssize(layout.groups); ++sample) {
    const std::string& group = layout.groups[sample];
    std::optional<StoredNumbers> own = finder.of_group(name, group);
    if (!own) {
      lacking = group;
      continue;
    }
    const int64_t count = std::ssize(own->values);
    const int steps = layout.timeline.steps_of(sample);
    if (count == 0 || (count > 1 && (count != steps || own->shape.front() != count)))
      refuse_scalar_shape(*own, 0, steps);
    values_.push_back(std::move(own->values));
  }
  if (!values_.empty() && !lacking.empty()) {
    refuse("{}: the group {} has no \"{}\" (data.scalars), though others have", file.path().string(), lacking,
           name);
  }
  if (!values_.empty()) return;
  std::optional<StoredNumbers> numbers = finder.at(layout.first_input + "/" + name);
  if (!numbers || file.has(name)) numbers = finder.at(name);
  if (!numbers) {
    refuse("{}: there is no dataset or numeric attribute \"{}\" (data.scalars)", file.path().string(), name);
  }
  const auto length = static_cast<ptrdiff_t>(numbers->values.size() / rows_of(*numbers, layout));
  for (auto row = numbers->values.begin(); row != numbers->values.end(); row += length)
    values_.emplace_back(row, row + length);
}

double Scalar::at(const Frame& frame) const {
  const std::vector<double>& steps = values_[values_.size() > 1 ? frame.sample : 0];
  if (steps.size() == 1) return steps.front();
  return frame.step >= 0 && frame.step < std::ssize(steps) ? steps[frame.step] : NAN;
}

}  // namespace ag
