#include "predict/prediction_coordinates.h"

#include <numeric>

#include "data/forecast_time.h"
#include "data/units.h"

namespace ag {

PredictionCoordinates::PredictionCoordinates(io::OutputFile& file, const VolumeFile& input,
                                             const Model& model)
    : file_(file) {
  for (const char letter : std::string_view("tzyx")) {
    const Coordinate* coordinate = input.coordinate(letter);
    if (!coordinate) continue;
    const io::Dataset& scale = coordinate->scale();
    if (letter == 't' && model.config.data.lead > 0) {
      add_forecast_times(*coordinate, model);
    } else if (scale.shape()[0] == std::ssize(coordinate->positions())) {
      file_.add_scale(scales_[letter] = unique_name(scale.name(), letter), scale);
    }
  }
  if (!scales_.empty()) add_indices(input, model);
}

std::string PredictionCoordinates::unique_name(std::string name, char suffix) {
  while (!names_.insert(name).second) name += suffix;
  return name;
}

// The time axis keeps its name, and holds the times that the forecasts are for. So xarray lines them up with
// what really happened.
void PredictionCoordinates::add_forecast_times(const Coordinate& time, const Model& model) {
  constexpr const char* kStart = "forecast_reference_time";
  const std::vector<double> valid = valid_times(time, model.config.data.lead, model.lead_seconds);
  if (valid.empty()) {
    scales_['t'] = add_times(kStart, time.positions(), time, kStart);
    return;
  }
  const std::string name = time.scale().name();
  scales_['t'] = add_times(name == kStart ? "time" : name, valid, time, "time");
  const std::string start = add_times(kStart, time.positions(), time, kStart);
  std::vector<double> periods(valid.size());
  std::ranges::transform(valid, time.positions(), periods.begin(), std::minus());
  const std::string period = unique_name("forecast_period");
  file_.add<double>(period, {std::ssize(periods)}, periods, io::Storage::plain);
  file_.set_attribute(period, "standard_name", "forecast_period");
  if (!time.units().empty()) file_.set_attribute(period, "units", without_epoch(time.units()));
  for (const std::string& other : {start, period}) file_.attach_scale(other, 0, scales_['t']);
  auxiliary_ = start + " " + period;
}

std::string PredictionCoordinates::add_times(const std::string& name, const std::vector<double>& times,
                                             const Coordinate& original, const std::string& standard_name) {
  std::string unique = unique_name(name);
  file_.add<double>(unique, {std::ssize(times)}, times, io::Storage::plain);
  for (const char* key : {"units", "calendar"}) {
    if (const std::string text = original.scale().text_attribute(key); !text.empty())
      file_.set_attribute(unique, key, text);
  }
  // CF keeps these names for dates, and a simulation may count seconds from its start.
  if (is_date_unit(original.units())) file_.set_attribute(unique, "standard_name", standard_name);
  return unique;
}

// NetCDF's readers refuse a dataset with scales on only some dimensions, so the others get their indices.
void PredictionCoordinates::add_indices(const VolumeFile& input, const Model& model) {
  const auto [depth, height, length] = input.extent();
  const std::map<char, int> lengths{{'t', input.has_frames() ? input.volumes() : 0},
                                    {'c', model.outputs},
                                    {'z', depth},
                                    {'y', height},
                                    {'x', length}};
  for (const auto& [letter, count] : lengths) {
    if (count == 0 || scales_.contains(letter)) continue;
    std::vector<int64_t> indices(count);
    std::iota(indices.begin(), indices.end(), 0);
    if (letter == 'c' && model.config.head() == Head::softmax) indices = model.config.data.classes;
    file_.add<int64_t>(scales_[letter] = unique_name({letter}, letter), {count}, indices, io::Storage::plain);
  }
}

void PredictionCoordinates::attach_to(const std::string& dataset, const std::string& letters) {
  for (size_t d = 0; !scales_.empty() && d < letters.size(); ++d)
    file_.attach_scale(dataset, d, scales_.at(letters[d]));
  if (!auxiliary_.empty()) file_.set_attribute(dataset, "coordinates", auxiliary_);
}

}  // namespace ag
