#include "storage/hdf5/coordinate_writer.h"

#include <numeric>

#include "base/units.h"
#include "storage/array_reader.h"

namespace ag::storage::hdf5 {

CoordinateWriter::CoordinateWriter(OutputFile& file, const Geometry& geometry)
    : file_(file), names_(geometry.array_names) {
  if (geometry.forecast) add_forecast_times(*geometry.forecast);
  for (const char letter : std::string_view("tzyx")) {
    if (const auto found = geometry.coordinates.find(letter); found != geometry.coordinates.end())
      add_copy(scales_[letter] = unique_name(found->second.scale_name, letter), found->second.scale);
  }
  if (!scales_.empty()) add_indices(geometry);
}

std::string CoordinateWriter::unique_name(std::string name, char suffix) {
  while (name.empty() || !names_.insert(name).second) name += suffix;
  return name;
}

// The numbers are copied as they are stored, so that they equal the input's exactly.
void CoordinateWriter::add_copy(const std::string& name, const std::shared_ptr<const ArraySource>& original) {
  BlockCache cache(0);
  const ArrayReader reader(original, cache);
  file_.add_whole(name, original->shape(), reader.type().number, reader.read_stored_numbers().data(),
                  Storage::plain);
  file_.make_scale(name);
  for (const char* key : {"units", "calendar", "axis", "positive", "standard_name", "long_name"}) {
    if (const std::string text = original->text_attribute(key); !text.empty())
      file_.set_attribute(name, key, text);
  }
  for (const char* key : {"scale_factor", "add_offset"}) {
    if (const std::vector<double> value = original->numeric_attribute(key); !value.empty())
      file_.set_attribute<double>(name, key, value);
  }
}

// The time axis keeps its name, and holds the times that the forecasts are for. So xarray lines them up with
// what really happened.
void CoordinateWriter::add_forecast_times(const ForecastTimes& forecast) {
  constexpr const char* kStart = "forecast_reference_time";
  const ArraySource& time = *forecast.input.scale;
  if (forecast.valid.empty()) {
    scales_['t'] = add_times(kStart, forecast.starts, time, kStart);
    return;
  }
  const std::string& name = forecast.input.scale_name;
  scales_['t'] = add_times(name == kStart ? "time" : name, forecast.valid, time, "time");
  const std::string start = add_times(kStart, forecast.starts, time, kStart);
  std::vector<double> periods(forecast.valid.size());
  std::ranges::transform(forecast.valid, forecast.starts, periods.begin(), std::minus());
  const std::string period = unique_name("forecast_period");
  file_.add<double>(period, {std::ssize(periods)}, periods, Storage::plain);
  file_.set_attribute(period, "standard_name", "forecast_period");
  if (const std::string units = time.text_attribute("units"); !units.empty())
    file_.set_attribute(period, "units", without_epoch(units));
  for (const std::string& other : {start, period}) file_.attach_scale(other, 0, scales_['t']);
  auxiliary_ = start + " " + period;
}

std::string CoordinateWriter::add_times(const std::string& name, const std::vector<double>& times,
                                        const ArraySource& original, const std::string& standard_name) {
  std::string unique = unique_name(name);
  file_.add<double>(unique, {std::ssize(times)}, times, Storage::plain);
  for (const char* key : {"units", "calendar"}) {
    if (const std::string text = original.text_attribute(key); !text.empty())
      file_.set_attribute(unique, key, text);
  }
  // CF keeps these names for dates, and a simulation may count seconds from its start.
  if (is_date_unit(original.text_attribute("units")))
    file_.set_attribute(unique, "standard_name", standard_name);
  return unique;
}

// NetCDF's readers refuse a dataset with scales on only some dimensions, so the others get their indices.
void CoordinateWriter::add_indices(const Geometry& geometry) {
  for (const auto& [letter, count] : geometry.lengths) {
    if (scales_.contains(letter)) continue;
    std::vector<int64_t> indices(count);
    std::iota(indices.begin(), indices.end(), 0);
    if (letter == 'c' && !geometry.classes.empty()) indices = geometry.classes;
    file_.add<int64_t>(scales_[letter] = unique_name({letter}, letter), {count}, indices, Storage::plain);
  }
}

void CoordinateWriter::attach_to(const std::string& dataset, const std::string& letters) {
  for (size_t d = 0; !scales_.empty() && d < letters.size(); ++d)
    file_.attach_scale(dataset, d, scales_.at(letters[d]));
  if (!auxiliary_.empty()) file_.set_attribute(dataset, "coordinates", auxiliary_);
}

}  // namespace ag::storage::hdf5
