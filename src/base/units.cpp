#include "base/units.h"

#include <map>
#include <set>

#include "base/text.h"

namespace ag {
namespace {

std::string singular(std::string unit) {
  if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
  return unit;
}

// CF allows degrees_north, degree_north, degrees_N, degree_N, degreesN and degreeN.
bool is_degrees_towards(const std::string& unit, const std::string& point) {
  std::string rest = lower_case(unit);
  if (!rest.starts_with("degree")) return false;
  rest.erase(0, rest.starts_with("degrees") ? 7 : 6);
  rest.erase(0, rest.find_first_not_of("_ "));
  return rest == point || rest == point.substr(0, 1);
}

}  // namespace

double micrometres_in(const std::string& unit) {
  static const std::map<std::string, double> units{
      {"km", 1e9},         {"kilometer", 1e9}, {"m", 1e6},          {"meter", 1e6},   {"cm", 1e4},
      {"centimeter", 1e4}, {"mm", 1e3},        {"millimeter", 1e3}, {"um", 1},        {"µm", 1},
      {"μm", 1},           {"micron", 1},      {"micrometer", 1},   {"nm", 1e-3},     {"nanometer", 1e-3},
      {"angstrom", 1e-4},  {"ft", 304800},     {"feet", 304800},    {"foot", 304800}, {"inch", 25400},
      {"decimeter", 1e5},  {"picometer", 1e-6}};
  std::string name = singular(unit);
  if (name.ends_with("metre")) name.replace(name.size() - 2, 2, "er");
  const auto found = units.find(name);
  return found == units.end() ? 0 : found->second;
}

double seconds_in(const std::string& unit) {
  static const std::map<std::string, double> units{{"nanosecond", 1e-9},
                                                   {"ns", 1e-9},
                                                   {"microsecond", 1e-6},
                                                   {"us", 1e-6},
                                                   {"millisecond", 1e-3},
                                                   {"ms", 1e-3},
                                                   {"second", 1},
                                                   {"sec", 1},
                                                   {"s", 1},
                                                   {"minute", 60},
                                                   {"min", 60},
                                                   {"hour", 3600},
                                                   {"hr", 3600},
                                                   {"h", 3600},
                                                   {"day", 86400},
                                                   {"d", 86400},
                                                   {"week", 604800}};
  const auto found = units.find(singular(lower_case(without_epoch(unit))));
  return found == units.end() ? 0 : found->second;
}

bool is_pressure_unit(const std::string& unit) {
  static const std::set<std::string> units{"pa", "hpa",  "kpa",      "pascal", "hectopascal", "bar",
                                           "mb", "mbar", "millibar", "dbar",   "decibar",     "atm"};
  return units.contains(singular(lower_case(unit)));
}

bool is_latitude_unit(const std::string& unit) { return is_degrees_towards(unit, "north"); }
bool is_longitude_unit(const std::string& unit) { return is_degrees_towards(unit, "east"); }

}  // namespace ag
