#include "storage/cf_coordinates.h"

#include <fmt/ranges.h>

#include "base/units.h"
#include "storage/array_reader.h"

namespace ag::storage {
namespace {

void copy_texts(const ArraySource& original, std::initializer_list<const char*> keys, CfCoordinate& copy) {
  for (const char* key : keys) {
    if (std::string text = original.text_attribute(key); !text.empty()) copy.texts[key] = std::move(text);
  }
}

}  // namespace

CfCoordinates::CfCoordinates(const Geometry& geometry) : names_(geometry.array_names) {
  if (geometry.forecast) add_forecast_times(*geometry.forecast);
  for (const char axis : std::string_view("tzyx")) {
    if (const auto found = geometry.coordinates.find(axis); found != geometry.coordinates.end())
      add_copy(axis, found->second);
  }
}

std::string CfCoordinates::unique_name(std::string name, char suffix) {
  while (name.empty() || !names_.insert(name).second) name += suffix;
  return name;
}

CfCoordinate& CfCoordinates::add(const std::string& name, char axis, Number number, Bytes values) {
  if (!dimensions_.try_emplace(axis, name).second) auxiliary_.push_back(name);
  return list_.emplace_back(CfCoordinate{name, axis, number, {values.begin(), values.end()}});
}

void CfCoordinates::add_integers(char axis, std::span<const int64_t> values) {
  add(unique_name({axis}, axis), axis, Number::int64, std::as_bytes(values));
}

// The numbers are copied as they are stored, so that they equal the input's exactly.
void CfCoordinates::add_copy(char axis, const Dimension& dimension) {
  BlockCache cache(0);
  const ArrayReader reader(dimension.scale, cache);
  CfCoordinate& copy =
      add(unique_name(dimension.scale_name, axis), axis, reader.type().number, reader.read_stored_numbers());
  copy_texts(reader.source(), {"units", "calendar", "axis", "positive", "standard_name", "long_name"}, copy);
  for (const char* key : {"scale_factor", "add_offset"}) {
    if (std::vector<double> value = reader.source().numeric_attribute(key); !value.empty())
      copy.numbers[key] = std::move(value);
  }
}

// The time axis keeps its name, and holds the times that the forecasts are for. So xarray lines them up with
// what really happened.
void CfCoordinates::add_forecast_times(const ForecastTimes& forecast) {
  constexpr const char* kStart = "forecast_reference_time";
  const ArraySource& time = *forecast.input.scale;
  const std::string& name = forecast.input.scale_name;
  if (!forecast.valid.empty()) add_times(name == kStart ? "time" : name, forecast.valid, time, "time");
  add_times(kStart, forecast.starts, time, kStart);
  if (forecast.valid.empty()) return;
  std::vector<double> periods(forecast.valid.size());
  std::ranges::transform(forecast.valid, forecast.starts, periods.begin(), std::minus());
  CfCoordinate& period =
      add(unique_name("forecast_period"), 't', Number::float64, std::as_bytes(std::span(periods)));
  period.texts["standard_name"] = "forecast_period";
  if (const std::string units = time.text_attribute("units"); !units.empty())
    period.texts["units"] = without_epoch(units);
}

void CfCoordinates::add_times(const std::string& name, std::span<const double> times,
                              const ArraySource& original, const std::string& standard_name) {
  CfCoordinate& added = add(unique_name(name), 't', Number::float64, std::as_bytes(times));
  copy_texts(original, {"units", "calendar"}, added);
  // CF keeps these names for dates, and a simulation may count seconds from its start.
  if (is_date_unit(original.text_attribute("units"))) added.texts["standard_name"] = standard_name;
}

std::pair<std::string, std::string> units_attribute(std::span<const std::string> units) {
  if (std::ranges::count(units, units.front()) == std::ssize(units)) return {"units", units.front()};
  return {"channel_units", fmt::format("{}", fmt::join(units, "; "))};
}

}  // namespace ag::storage
