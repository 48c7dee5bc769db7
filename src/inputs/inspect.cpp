#include "inputs/inspect.h"

#include <set>

#include "base/limits.h"
#include "base/parallel.h"
#include "config/reader.h"
#include "data/anatomy.h"
#include "data/case_files.h"
#include "data/dataset_lookup.h"
#include "data/formats.h"
#include "inputs/inputs.h"
#include "inputs/simulation_layout.h"

namespace ag {
namespace {

struct Sums {
  // In local variables, which stay in registers.
  void add(std::span<const double> values) {
    long double sum = 0;
    double least = low;
    double most = high;
    int64_t absent = 0;
    for (const double value : values) {
      if (!std::isfinite(value)) {
        ++absent;
        continue;
      }
      sum += value;
      least = std::min(least, value);
      most = std::max(most, value);
    }
    missing += absent;
    count += std::ssize(values) - absent;
    total += sum;
    low = least;
    high = most;
    note_labels(values);
  }

  // Nearly every value has just been seen, and a small table tells that far sooner than the set.
  void note_labels(std::span<const double> values) {
    std::array<double, 1024> recent;
    recent.fill(NAN);
    for (size_t i = 0; i < values.size() && are_labels; ++i) {
      // Adding this moves a whole number into the lowest bits.
      double& seen = recent[std::bit_cast<uint64_t>(values[i] + 0x1.8p52) % recent.size()];
      if (seen != values[i] && std::isfinite(values[i])) note_label(seen = values[i]);
    }
  }

  void note_label(double value) {
    are_labels = are_labels && value == std::trunc(value) && std::abs(value) <= 0x1p53 &&
                 labels.size() <= kMostClasses;
    if (are_labels) labels.insert(static_cast<int64_t>(value));
  }

  void merge(const Sums& other) {
    missing += other.missing;
    count += other.count;
    total += other.total;
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    are_labels &= other.are_labels;
    for (const int64_t label : other.labels) note_label(static_cast<double>(label));
  }

  int64_t missing = 0;
  int64_t count = 0;
  long double total = 0;
  double low = INFINITY;
  double high = -INFINITY;
  bool are_labels = true;
  std::set<int64_t> labels;
};

Sums sums_of_block(const storage::ArrayReader& reader, const storage::Region& block) {
  // A chunk is converted a part at a time, which stays in a core's cache.
  constexpr int64_t kMostValues = 1 << 15;
  storage::Shape size = block.count;
  while (storage::value_count(size) > kMostValues)
    *std::ranges::find_if(size, [](int64_t length) { return length > 1; }) /= 2;
  const storage::BlockRange parts(block, size);
  Sums sums;
  std::vector<double> values;
  for (int64_t i = 0; i < parts.size(); ++i) {
    const storage::Region region = parts.part(parts.origin(i));
    const storage::Shape strides = storage::dense_strides(region.count, reader.type().parts);
    values.resize(storage::value_count(region.count) * reader.type().parts);
    reader.read(region, values.data(), strides);
    sums.add(values);
  }
  return sums;
}

ValueSummary summary_of(const storage::ArrayReader& reader) {
  constexpr int64_t kWave = 256;
  const storage::Shape& shape = reader.source().shape();
  const storage::BlockRange blocks({storage::Shape(shape.size()), shape}, reader.block());
  Sums all;
  for (int64_t first = 0; first < blocks.size(); first += kWave) {
    std::vector<Sums> parts(std::min(kWave, blocks.size() - first));
    parallel_for(std::ssize(parts),
                 [&](int64_t i) { parts[i] = sums_of_block(reader, blocks.part(blocks.origin(first + i))); });
    for (const Sums& part : parts) all.merge(part);
  }
  if (all.count == 0) return {.missing = all.missing};
  ValueSummary summary{all.low, all.high, static_cast<double>(all.total / all.count), all.missing};
  if (all.are_labels && all.labels.size() <= kMostClasses)
    summary.labels.emplace(all.labels.begin(), all.labels.end());
  return summary;
}

// `find` opens it. `axes` are given for a simulation's field, which may lack some of the others'.
InspectedDataset inspect_found(std::string title,
                               const std::function<std::shared_ptr<const storage::ArraySource>()>& find,
                               const DataConfig& data, storage::BlockCache& cache,
                               const std::optional<Axes>& axes = {}) {
  InspectedDataset found{.name = std::move(title)};
  found.problem = input_error_of([&] {
    const auto dataset = find();
    found.stored_shape = dataset->shape();
    found.type = dataset->describe_type();
    found.storage = dataset->describe_storage();
    const storage::ArrayReader reader(dataset, cache);
    found.packing = reader.packing().describe();
    const Field field(reader, axes && axes->letters.size() == dataset->shape().size()
                                  ? *axes
                                  : input_axes(*dataset, data.axes, 0));
    found.axes = field.axes().letters;
    found.axes_source = field.axes().source;
    found.shape = {field.channels(), field.extent()[0], field.extent()[1], field.extent()[2]};
    found.samples = field.samples();
    found.steps = field.steps();
    found.spacing = field.spacing();
    found.is_uncalibrated = std::ranges::any_of(
        dataset->axis_tags().tags, [](const auto& tag) { return tag.step == 1 && tag.unit == "pixel"; });
    found.affine = affine_along(*dataset, found.axes, "xyz");
  });
  return found;
}

InspectedDataset inspect_one(const storage::Container& file, const std::string& name, const DataConfig& data,
                             storage::BlockCache& cache, const std::optional<Axes>& axes) {
  InspectedDataset found = inspect_found(
      name.starts_with('/') ? name : "/" + name, [&] { return file.open(name, ""); }, data, cache, axes);
  const std::string place = file.path().string() + ":" + found.name + ": ";
  if (found.problem.starts_with(place)) found.problem.erase(0, place.size());
  return found;
}

// Empty unless it is a field whose own names do not tell them.
std::optional<Axes> axes_in_simulation(const std::optional<SimulationLayout>& simulation,
                                       const std::string& name) {
  if (!simulation || simulation->axes.empty()) return {};
  const auto field = std::ranges::find(simulation->fields, name, &SimulationField::name);
  if (field == simulation->fields.end()) return {};
  return Axes{field->axes.letters, simulation->evidence};
}

// Each file of the case as it is stored. Refuses if they do not go together.
Inspection inspect_case(const storage::Container& file, const ConfigRequest& settings, const Log& log) {
  Config config = settings.config;
  config.train.loss = LossKind::mse;  // with which any target can be opened
  const DataConfig& data = config.data;
  const bool with_target = settings.given.contains("data.target");
  storage::BlockCache cache(0);
  const VolumeFile together(file, {config, cache, with_target});
  for (const std::string& note : together.pairing_notes()) log.note(note);
  Inspection inspection;
  const auto add = [&](const std::string& key, const std::vector<std::string>& specs) {
    for (const std::string& spec : file.names_for(key, specs)) {
      const auto dataset = find_dataset(file, spec, key, data);
      inspection.datasets.push_back(inspect_found(
          dataset->place(), [&] { return std::shared_ptr(dataset); }, data, cache));
    }
  };
  add("data.input", data.input);
  if (with_target) add("data.target", data.target);
  if (!data.mask.empty()) add("data.mask", {data.mask});
  return inspection;
}

}  // namespace

Inspection inspect(const InspectRequest& request, const Context& context) {
  const ConfigRequest settings =
      parse_request("", "inspect", request.overrides, ConfigUse::bench, context.log);
  const DataConfig& data = settings.config.data;
  const FoldedFile folded(open_container(request.file), data.input);
  const storage::Container* file = &folded.unfolded();
  const auto names_file = [](const std::string& spec) { return !file_pattern_of(spec).empty(); };
  if (request.dataset.empty() && std::ranges::any_of(dataset_specs_of(data), names_file))
    return inspect_case(*file, settings, context.log);
  storage::BlockCache cache(0);
  cache.read_files_once();
  const std::string only =
      request.dataset.empty() && file->holds_one_image() ? file->names().front() : request.dataset;
  Inspection inspection{.is_single = !only.empty()};
  const std::optional<SimulationLayout> simulation = find_simulation(folded, data.axes);
  for (const std::string& name : inspection.is_single ? std::vector{only} : file->names()) {
    const std::string path = name.substr(name.starts_with('/') ? 1 : 0);
    const std::string pattern = folded.folded(path);
    const std::optional<Axes> axes = axes_in_simulation(simulation, pattern);
    inspection.datasets.push_back(inspect_one(*file, name, data, cache, axes));
    if (simulation && axes && data.axes.empty()) inspection.found_axes = simulation->axes;
    if (!inspection.is_single && pattern != path) inspection.datasets.back().pattern = pattern;
  }
  if (!inspection.is_single) inspection.groups = folded.groups();
  if (!inspection.is_single) return inspection;
  if (request.dataset.empty()) {
    inspection.others = file->names();
    std::erase(inspection.others, only);
  }
  const auto dataset = file->open(only, "");
  if (!dataset->number_type() || std::ranges::count(dataset->shape(), 0) > 0) {
    inspection.datasets.front().values.emplace();
    return inspection;
  }
  const ThreadScope threads(threads_of(request.device, context.machine));
  const storage::ArrayReader reader(dataset, cache);
  // Room for the block that each thread is working through, however large.
  constexpr size_t kSpareBytes = 16 << 20;
  constexpr size_t kStreamBytes = 512 << 20;  // a longer one goes to a scratch file
  cache.set_capacity((reader.is_decoded_whole() ? kStreamBytes : kSpareBytes) +
                     2 * reader.type().bytes() * storage::value_count(reader.block()) * host_threads());
  inspection.datasets.front().values = summary_of(reader);
  return inspection;
}

}  // namespace ag
