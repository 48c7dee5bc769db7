#include "data/volume_file.h"

#include <map>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/units.h"
#include "data/formats.h"
#include "data/groups.h"
#include "data/labels.h"
#include "data/samples.h"

namespace ag {
namespace {

std::shared_ptr<const storage::Container> open_sample_or_file(const std::filesystem::path& path,
                                                              const Samples* samples) {
  if (auto sample = samples ? samples->find(path) : nullptr) return sample;
  return open_container(path);
}

bool is_callers_sample(const storage::Container& container, const Reading& reading) {
  return reading.samples != nullptr && reading.samples->find(container.path()) != nullptr;
}

void require_only_fields(const std::filesystem::path& sample, const DataConfig& data) {
  if (!data.scalars.empty()) {
    refuse(
        "{}: arrays cannot give data.scalars; save the volume in a file that has {}, or train without that "
        "key, on inputs that have a channel for each",
        sample.string(), list_some(data.scalars));
  }
  if (data.uniform_channels() > 0) {
    refuse(
        "{}: arrays have no dates, which data.clock needs; save the series in a file with a time coordinate, "
        "or train with data.clock = []",
        sample.string());
  }
}

// Whether a sample needs no target, since all of its input is forecast. The first one to train on settles
// that.
bool may_forecast_itself(const Reading& reading) {
  const auto is_state = [](const InputChannel& one) { return one.output != InputChannel::kNone; };
  return reading.config.data.lead > 0 && reading.config.head() == Head::linear &&
         (reading.channels.empty() ? reading.inputs == 0 : std::ranges::all_of(reading.channels, is_state));
}

bool have_same_values(const Field& a, const Field& b) {
  const auto shape = [](const Field& one) {
    return std::tuple(one.samples(), one.steps(), one.channels(), one.extent());
  };
  if (shape(a) != shape(b)) return false;
  Box plane{.extent = {1, a.extent()[1], a.extent()[2]}};
  std::vector<double> own(voxel_count(plane.extent) * a.channels());
  std::vector<double> other(own.size());
  const auto are_same = [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  for (Frame frame; frame.sample < std::max(a.samples(), 1); ++frame.sample) {
    for (frame.step = 0; frame.step < a.steps(); ++frame.step) {
      for (plane.origin[0] = 0; plane.origin[0] < a.extent()[0]; ++plane.origin[0]) {
        a.read(frame, plane, own.data(), a.channels());
        b.read(frame, plane, other.data(), b.channels());
        if (!std::ranges::equal(own, other, are_same)) return false;
      }
    }
  }
  return true;
}

// Arrays have no names by which to tell that the target is the input, and it may be a copy.
void find_state_by_values(std::span<InputChannel> channels, const Field& input, const Field& target) {
  if (has_state(channels) || !have_same_values(input, target)) return;
  for (int c = 0; c < std::ssize(channels); ++c) channels[c].output = c % input.channels();
}

// Datasets that are split in another way than in training may still add up to as many channels.
void require_same_stacking(std::span<const InputChannel> own, std::span<const InputChannel> known,
                           const std::filesystem::path& path) {
  const auto place = [](const InputChannel& one) { return std::pair(one.lag, one.present); };
  if (std::ranges::equal(own, known, {}, place, place)) return;
  refuse(
      "{}: its inputs, each with its data.history, do not stack up in the order that the model learnt; give "
      "a file whose datasets are divided as in training",
      path.string());
}

}  // namespace

VolumeFile::VolumeFile(const std::filesystem::path& path, const Reading& reading)
    : VolumeFile(*open_sample_or_file(path, reading.samples), reading) {}

VolumeFile::VolumeFile(const storage::Container& container, const Reading& reading)
    : path_(container.path()),
      config_(reading.config),
      data_(reading.config.data),
      head_(reading.config.head()),
      periodic_(reading.config.model.periodic()),
      groups_(is_callers_sample(container, reading) ? std::vector<std::string>()
                                                    : groups_in(container, data_, reading.with_target)),
      lead_seconds_(reading.lead_seconds),
      encodes_target_(reading.encodes_target) {
  const bool is_sample = is_callers_sample(container, reading);
  if (is_sample) require_only_fields(path_, data_);
  const auto field = [&](const std::string& spec, const std::string& key) {
    return find(container, spec, key, reading);
  };
  for (const std::string& spec : container.names_for("data.input", data_.input))
    inputs_.push_back(field(spec, "data.input"));
  if (reading.with_target) {
    const bool is_other = reading.validates && !data_.validation_target.empty();
    const bool is_input = is_sample && !container.has("target") && may_forecast_itself(reading);
    for (const std::string& spec : container.names_for(is_input ? "data.input" : "data.target",
                                                       is_other ? data_.validation_target : data_.target))
      targets_.push_back(field(spec, is_other ? "data.validation_target" : "data.target"));
  }
  for (const Field& target : targets_) target_place_ += (target_place_.empty() ? "" : " + ") + target.place();
  if (!data_.mask.empty())
    mask_.emplace(field(container.names_for("data.mask", {data_.mask}).front(), "data.mask"));
  if (const int most = std::max(input_channels(), channels_of(targets_)); most > kMostChannels) {
    refuse("{}: its datasets stack up to {} channels, and the limit is {}", path_.string(), most,
           kMostChannels);
  }
  require_class_channels();
  orient(reading);
  timeline_ = Timeline(fields(), time_descends_);
  if (data_.timed_steps() > 0 && timeline_.gaps() > 0) {
    pairing_notes_.push_back(fmt::format("{}: its time has {}, which no lead or history crosses",
                                         path_.string(), count_of(timeline_.gaps(), "gap")));
  }
  for (const std::string& name : data_.scalars)
    scalars_.emplace_back(container, name, sample_layout(), reading.cache);
  calendar_ = Calendar::of(coordinate('t'));
  check_time();
  channels_ = find_lagged_channels();
  if (!reading.channels.empty()) {
    // Another number of channels is for require_channels() to explain.
    if (data_.longest_lag() > 0 && input_channels() == reading.inputs)
      require_same_stacking(channels_, reading.channels, path_);
    channels_.resize(std::max(channels_.size(), reading.channels.size()));
    std::ranges::copy(reading.channels, channels_.begin());
  } else if (is_sample && reading.with_target && may_forecast_itself(reading)) {
    find_state_by_values(channels_, inputs_.front(), targets_.front());
  }
}

void VolumeFile::check_time() const {
  const int lag = data_.longest_lag();
  if (lag > 0 && std::ranges::all_of(inputs_, [](const Field& input) { return input.steps() == 0; })) {
    refuse("{} has {}, and no time steps for data.history; data.axes says which axis is t",
           first_input().place(), first_input().describe());
  }
  if (const int needed = lag + 1 + (targets_.empty() ? 0 : data_.lead); lag > 0 && steps_ < needed) {
    refuse("{} has {}, but data.history{} needs {}", first_input().place(), count_of(steps_, "time step"),
           needed > lag + 1 ? " with data.lead" : "", needed);
  }
  if (int64_t{std::max(samples_, 1)} * steps_ > kLongestAxis)
    refuse("{}: it has {} samples of {} steps, and the limit is {} in all", path_.string(), samples_, steps_,
           kLongestAxis);
  if (data_.clock && !data_.clock->empty() && !calendar_) {
    refuse(
        R"({}: it has no time coordinate with units such as "hours since 2020-01-01", which data.clock needs; )"
        "add one, or train with data.clock = []",
        first_input().place());
  }
}

std::vector<InputChannel> VolumeFile::find_lagged_channels() const {
  const std::vector<int64_t> lags = data_.lags();
  if (data_.lead == 0 && data_.longest_lag() == 0) return {};
  const auto now = static_cast<int>(std::ranges::find(lags, 0) - lags.begin());
  std::vector<InputChannel> channels;
  for (const Field& input : inputs_) {
    const auto same = std::ranges::find_if(
        targets_, [&](const Field& target) { return target.dataset().is_same_as(input.dataset()); });
    const bool is_state = same != targets_.end() && head_ == Head::linear && data_.lead > 0;
    const int first_output = channels_of(std::span(targets_.begin(), same));
    const int first_present = static_cast<int>(channels.size()) + now * input.channels();
    for (const int64_t lag : input.steps() > 0 ? lags : std::vector<int64_t>{0}) {
      for (int c = 0; c < input.channels(); ++c) {
        channels.push_back({static_cast<int>(lag),
                            lag > 0 && now < std::ssize(lags) ? first_present + c : InputChannel::kNone,
                            is_state ? first_output + c : InputChannel::kNone});
      }
    }
  }
  return channels;
}

std::vector<double> VolumeFile::uniform_inputs(const Frame& frame, int leads) const {
  std::vector<double> values;
  const int step = frame.step + leads * data_.lead;
  const bool is_stored = timeline_.around(frame).has(step);
  for (const Scalar& scalar : scalars_)
    values.push_back(scalar.at({frame.sample, is_stored ? stored_step(step) : -1}));
  if (!data_.clock || data_.clock->empty()) return values;
  const Coordinate& time = *coordinate('t');
  const int start = stored_step(frame.step);
  double now = time.positions()[start];
  if (leads > 0 && lead_seconds_) {
    now += leads * *lead_seconds_ / seconds_in(time.units());
  } else if (is_stored) {
    now = time.positions()[stored_step(step)];
  } else if (leads > 0) {
    // This takes a pass over all times, so it is left to the steps past the last.
    const std::vector<double> later = valid_times(time, leads * data_.lead, {});
    now = later.empty() ? NAN : later[start];
  }
  for (const Clock clock : *data_.clock)
    std::ranges::copy(calendar_.value().hands(clock, now), std::back_inserter(values));
  return values;
}

void VolumeFile::orient(const Reading& reading) {
  const Orientation orientation = reading.orientation;
  std::vector<Field*> all;
  for (std::vector<Field>* list : {&inputs_, &targets_}) {
    for (Field& field : *list) all.push_back(&field);
  }
  if (mask_) all.push_back(&*mask_);
  for (int axis = 0; axis < 3; ++axis) directions_.along[axis] = align(all, "zyx"[axis]);
  time_descends_ = align(all, 't') == Direction::descending && orientation != Orientation::stored;
  turn(all, reading);
  if (orientation == Orientation::model) {
    reversed_ = axes_against(directions_, data_.direction);
  } else if (directions_.is_anatomical && reading.with_target) {
    // Nothing is written on the file's grid, so reports may as well show every scan the same way up.
    reversed_ = axes_against(directions_, std::nullopt);
    directions_.along.fill(Direction::ascending);
  }
  for (Field* field : all) {
    if (time_descends_) field->reverse('t');
    for (int axis = 0; axis < 3; ++axis) {
      if (reversed_[axis]) field->reverse("zyx"[axis]);
    }
  }
}

// Permutes the axes of a scan. Which way they run is left to its directions.
void VolumeFile::turn(std::span<Field* const> fields, const Reading& reading) {
  if (data_.orientation == kStoredOrientation) return;
  orientation_ = stated_orientation(first_input().dataset(), first_input().axes().letters);
  if (orientation_.empty()) orientation_ = data_.orientation;
  if (orientation_.empty()) return;
  Turn way = turn_between(orientation_, reading.seen_as);
  // Models of format 1 learnt from pictures that stood as they did in the body.
  if (reading.orientation != Orientation::stored && reading.lays_flat) way = lying_flat(way, extent());
  for (Field* field : fields) field->turn(way.axes);
  directions_.is_anatomical = true;
  for (int axis = 0; axis < 3; ++axis)
    directions_.along[axis] = way.reversed[axis] ? Direction::descending : Direction::ascending;
}

std::optional<storage::Point> VolumeFile::world_position(const std::array<double, 3>& place) const {
  const Field& input = first_input();
  const auto affine = affine_along(input.dataset(), input.axes().letters,
                                   std::string{input.own_axis(0), input.own_axis(1), input.own_axis(2)});
  storage::Point index = place;
  for (int axis = 0; axis < 3; ++axis) {
    if (reversed_[axis]) index[axis] = extent()[axis] - 1 - place[axis];
  }
  return affine ? std::optional(affine->position(index)) : std::nullopt;
}

const Coordinate* VolumeFile::coordinate(char axis) const {
  const auto found =
      std::ranges::find_if(inputs_, [&](const Field& input) { return input.coordinate(axis); });
  return found == inputs_.end() ? nullptr : found->coordinate(axis);
}

std::vector<storage::FileStamp> VolumeFile::stamps() const {
  std::map<std::filesystem::path, storage::FileStamp> earliest;
  for (const Field* field : fields()) {
    for (const storage::FileStamp& stamp : field->stamps()) earliest.try_emplace(stamp.path(), stamp);
  }
  std::vector<storage::FileStamp> all;
  all.reserve(earliest.size());
  for (const auto& [path, stamp] : earliest) all.push_back(stamp);
  return all;
}

int VolumeFile::input_channels() const {
  size_t channels = data_.uniform_channels();
  for (const Field& input : inputs_)
    channels += input.channels() * (input.steps() > 0 ? std::max<size_t>(data_.history.size(), 1) : 1);
  return static_cast<int>(std::min<size_t>(channels, INT32_MAX));
}

int VolumeFile::target_channels() const {
  return is_one_hot() && !targets_.empty() ? 1 : channels_of(targets_);
}

std::vector<const Field*> VolumeFile::fields() const {
  std::vector<const Field*> all;
  for (const std::vector<Field>* list : {&inputs_, &targets_}) {
    for (const Field& field : *list) all.push_back(&field);
  }
  if (mask_) all.push_back(&*mask_);
  return all;
}

void VolumeFile::require_class_channels() const {
  if (is_one_hot() && !targets_.empty())
    require_one_hot_channels(channels_of(targets_), data_, target_place());
}

void VolumeFile::require_channels(int inputs, int targets, std::string_view other) const {
  const auto require = [&](std::span<const Field> fields, int own, int wanted, const char* key) {
    if (fields.empty() || own == wanted) return;
    refuse("{}: {} gives {}{}, but {} has {}; {} has {}. If its axes are in another order, set data.axes",
           path_.string(), key, count_of(own, "channel"),
           own == channels_of(fields) ? "" : " with its history, scalars and clock", other, wanted,
           fields.front().place(), fields.front().describe());
  };
  require(inputs_, input_channels(), inputs, "data.input");
  if (!is_one_hot()) require(targets_, channels_of(targets_), targets, "data.target");
}

std::shared_ptr<const VolumeFile> reopen(const std::filesystem::path& path,
                                         std::span<const storage::FileStamp> stamps, const Reading& reading) {
  std::shared_ptr<const VolumeFile> file;
  const std::string error = input_error_of([&] { file = std::make_shared<const VolumeFile>(path, reading); });
  for (const storage::FileStamp& stamp : stamps) stamp.require_unchanged();
  if (!file) throw InputError(error);
  return file;
}

}  // namespace ag
