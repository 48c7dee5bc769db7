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

CfCoordinates::CfCoordinates(const Geometry& geometry)
    : names_(geometry.array_names), lengths_(geometry.lengths) {
  if (!geometry.leads.empty())
    add_integers('r', geometry.leads, "lead").texts["long_name"] = "time steps ahead";
  if (geometry.forecast) add_forecast_times(*geometry.forecast);
  for (const char axis : std::string_view("ntzyx")) {
    if (const auto found = geometry.coordinates.find(axis); found != geometry.coordinates.end())
      add_copy(axis, found->second);
  }
}

std::string CfCoordinates::unique_name(std::string name, char suffix) {
  while (name.empty() || !names_.insert(name).second) name += suffix;
  return name;
}

CfCoordinate& CfCoordinates::add(const std::string& name, const std::string& axes, Number number,
                                 Bytes values) {
  if (axes.size() > 1 || !dimensions_.try_emplace(axes.front(), name).second) auxiliary_.push_back(name);
  Shape shape{static_cast<int64_t>(values.size() / size_of(number))};
  if (axes.size() > 1) shape = {lengths_.at(axes[0]), lengths_.at(axes[1])};
  return list_.emplace_back(CfCoordinate{name, axes, shape, number, {values.begin(), values.end()}});
}

CfCoordinate& CfCoordinates::add_integers(char axis, std::span<const int64_t> values,
                                          const std::string& name) {
  return add(unique_name(name, axis), {axis}, Number::int64, std::as_bytes(values));
}

// The numbers are copied as they are stored, so that they equal the input's exactly.
void CfCoordinates::add_copy(char axis, const Dimension& dimension) {
  BlockCache cache(0);
  const ArrayReader reader(dimension.scale, cache);
  CfCoordinate& copy = add(unique_name(dimension.scale_name, axis), {axis}, reader.type().number,
                           reader.read_stored_numbers());
  copy_texts(reader.source(), {"units", "calendar", "axis", "positive", "standard_name", "long_name"}, copy);
  for (const char* key : {"scale_factor", "add_offset"}) {
    if (std::vector<double> value = reader.source().numeric_attribute(key); !value.empty())
      copy.numbers[key] = std::move(value);
  }
}

// The time axis keeps its name, and holds the times that the forecasts are for. So xarray lines them up with
// what really happened. A rollout has several from each start, and its axis is then that of the starts.
void CfCoordinates::add_forecast_times(const ForecastTimes& forecast) {
  constexpr const char* kStart = "forecast_reference_time";
  const ArraySource& time = *forecast.input.scale;
  const std::string& name = forecast.input.scale_name;
  const std::string axes = lengths_.contains('r') ? "tr" : "t";
  if (!forecast.valid.empty()) add_times(name == kStart ? "time" : name, axes, forecast.valid, time, "time");
  add_times(kStart, "t", forecast.starts, time, kStart);
  if (forecast.valid.empty()) return;
  std::vector<double> periods = forecast.valid;
  for (size_t i = 0; i < periods.size(); ++i)
    periods[i] -= forecast.starts[i / (periods.size() / forecast.starts.size())];
  CfCoordinate& period =
      add(unique_name("forecast_period"), axes, Number::float64, std::as_bytes(std::span(periods)));
  period.texts["standard_name"] = "forecast_period";
  if (const std::string units = time.text_attribute("units"); !units.empty())
    period.texts["units"] = without_epoch(units);
}

void CfCoordinates::add_times(const std::string& name, const std::string& axes, std::span<const double> times,
                              const ArraySource& original, const std::string& standard_name) {
  CfCoordinate& added = add(unique_name(name), axes, Number::float64, std::as_bytes(times));
  copy_texts(original, {"units", "calendar"}, added);
  // CF keeps these names for dates, and a simulation may count seconds from its start.
  if (is_date_unit(original.text_attribute("units"))) added.texts["standard_name"] = standard_name;
}

std::pair<std::string, std::string> units_attribute(std::span<const std::string> units) {
  if (std::ranges::count(units, units.front()) == std::ssize(units)) return {"units", units.front()};
  return {"channel_units", fmt::format("{}", fmt::join(units, "; "))};
}

}  // namespace ag::storage
