// What the units in a file's attributes measure, in the spellings of CF and UDUNITS.
#pragma once

#include <string>

namespace ag {

// Zero for what is no unit of length.
double micrometres_in(const std::string& unit);

// Of "hours", or of "hours since 2000-01-01". Zero for what is no unit of time, or has no fixed length.
double seconds_in(const std::string& unit);

inline bool is_date_unit(const std::string& unit) { return unit.find(" since ") != std::string::npos; }
inline std::string without_epoch(const std::string& unit) { return unit.substr(0, unit.find(" since ")); }

bool is_pressure_unit(const std::string& unit);
bool is_latitude_unit(const std::string& unit);
bool is_longitude_unit(const std::string& unit);

}  // namespace ag
