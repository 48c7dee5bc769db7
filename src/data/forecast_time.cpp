#include "data/forecast_time.h"

#include <numbers>
#include <sstream>

#include "base/text.h"
#include "base/units.h"

namespace ag {
namespace {

constexpr double kDaySeconds = 86400;
constexpr double kMeanMonthDays = 30.4375;

// The day on which a month starts, with both counted from the start of year 0, in one of CF's calendars.
double first_day_of(double month, const std::string& calendar) {
  if (calendar == "360_day") return 30 * month;
  constexpr std::array kDaysBefore{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  const double year = std::floor(month / 12);
  const auto of_year = static_cast<size_t>(month - 12 * year);
  const double februaries = year + (of_year >= 2 ? 1 : 0);
  const auto every = [&](double years) { return std::ceil(februaries / years); };
  const double leap_days = calendar == "noleap" || calendar == "365_day"     ? 0
                           : calendar == "all_leap" || calendar == "366_day" ? februaries
                           : calendar == "julian"                            ? every(4)
                                                  : every(4) - every(100) + every(400);
  return 365 * year + kDaysBefore.at(of_year) + leap_days;
}

// Times that lie a whole number of calendar months apart, each at the same distance from its month's start or
// from its middle.
class MonthlySeries {
 public:
  // `times` ascend.
  static std::optional<MonthlySeries> fit(const Coordinate& time, const std::vector<double>& times) {
    constexpr double kMostMonths = 1e9;
    MonthlySeries series;
    series.calendar_ = lower_case(time.scale().text_attribute("calendar"));
    series.unit_days_ = seconds_in(time.units()) / kDaySeconds;
    const std::optional<Calendar> dates = Calendar::of(&time);
    if (!dates || series.calendar_ == "360_day" || times.size() < 2) return {};
    const double first_day = dates->day_of(times[0]);
    series.months_per_step_ = std::round((times[1] - times[0]) * series.unit_days_ / kMeanMonthDays);
    if (!(series.months_per_step_ >= 1 && series.months_per_step_ < kMostMonths) ||
        !(std::abs(first_day) < kMostMonths))
      return {};
    // From a guess, since the calendars drift apart by whole months over the centuries.
    double first_month = std::floor(first_day / kMeanMonthDays);
    while (first_day_of(first_month, series.calendar_) > first_day) --first_month;
    while (first_day_of(first_month + 1, series.calendar_) <= first_day) ++first_month;
    // A few times may fit several rules, and then the one with the least distance is the likeliest.
    std::array<std::pair<double, double>, 3> anchors{
        {{first_month, 0}, {first_month, 0.5}, {first_month + 1, 0}}};
    std::ranges::sort(anchors, {}, [&](const auto& anchor) {
      return std::abs(series.day_within(anchor.first, anchor.second) - first_day);
    });
    for (const auto& anchor : anchors) {
      std::tie(series.first_month_, series.share_) = anchor;
      if (series.fits(times)) return series;
    }
    return {};
  }

  // In the coordinate's units.
  double time_between(double from_step, double to_step) const {
    const auto day = [&](double step) { return day_within(first_month_ + step * months_per_step_, share_); };
    return (day(to_step) - day(from_step)) / unit_days_;
  }

 private:
  double day_within(double month, double share) const {
    return std::lerp(first_day_of(month, calendar_), first_day_of(month + 1, calendar_), share);
  }

  bool fits(const std::vector<double>& times) const {
    constexpr double kSlackDays = 0.1;
    for (size_t i = 1; i < times.size(); ++i) {
      const double error = times[i] - times[0] - time_between(0, static_cast<double>(i));
      if (!(std::abs(error) * unit_days_ <= kSlackDays)) return false;
    }
    return true;
  }

  std::string calendar_;
  double unit_days_ = 0;
  double first_month_ = 0;
  double months_per_step_ = 0;
  double share_ = 0;  // of each month that lies before its time
};

std::vector<double> in_order_of_time(const Coordinate& time, std::vector<double> values) {
  if (time.direction() == Direction::descending) std::ranges::reverse(values);
  return values;
}

// The median, which a gap in the series leaves as it is.
double usual_step(const std::vector<double>& times) {
  std::vector<double> steps;
  for (size_t i = 1; i < times.size(); ++i) {
    if (const double step = times[i] - times[i - 1]; !std::isnan(step)) steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps.empty() ? NAN : steps[(steps.size() - 1) / 2];
}

}  // namespace

std::optional<Calendar> Calendar::of(const Coordinate* time) {
  if (!time || !is_date_unit(time->units()) || seconds_in(time->units()) == 0) return {};
  std::string text = time->units().substr(time->units().find(" since ") + 7);
  std::ranges::replace(text, 'T', ' ');
  std::istringstream epoch(text);
  int year = 0;
  int month = 0;
  int day = 0;
  if (char dash = 0; !(epoch >> year >> dash >> month >> dash >> day)) return {};
  // Both the time of day and the time zone are optional. The zone may have a sign, and lack its colon.
  const auto read_hours = [&] {
    double hours = 0;
    double part = 0;
    for (double unit = 1; std::isdigit(epoch.peek()) != 0 && epoch >> part; unit *= 60) {
      hours += part < 100 ? part / unit : std::floor(part / 100) + std::fmod(part, 100) / 60;
      if (epoch.peek() != ':') break;
      epoch.get();
    }
    return hours;
  };
  epoch >> std::ws;
  const double of_day = read_hours() / 24;
  epoch >> std::ws;
  const int sign = epoch.peek() == '-' ? -1 : 1;
  if (epoch.peek() == '-' || epoch.peek() == '+') epoch.get();
  const double zone = sign * read_hours() / 24;
  const std::string name = lower_case(time->scale().text_attribute("calendar"));
  constexpr double kLeapCycleYears = 400;
  Calendar calendar;
  calendar.epoch_day_ = first_day_of(12.0 * year + month - 1, name) + day - 1 + of_day - zone;
  calendar.unit_days_ = seconds_in(time->units()) / kDaySeconds;
  calendar.year_days_ = first_day_of(12 * kLeapCycleYears, name) / kLeapCycleYears;
  return calendar;
}

std::array<double, 2> Calendar::hands(Clock clock, double time) const {
  const double turns = day_of(time) / (clock == Clock::hour_of_day ? 1 : year_days_);
  const double angle = 2 * std::numbers::pi * (turns - std::floor(turns));
  return {std::sin(angle), std::cos(angle)};
}

std::optional<double> seconds_in_steps(const Coordinate* time, int steps) {
  if (!time || steps == 0 || seconds_in(time->units()) == 0) return {};
  if (MonthlySeries::fit(*time, in_order_of_time(*time, time->positions()))) return {};
  if (time->even_step() != 0) return steps * std::abs(time->even_step()) * seconds_in(time->units());
  const std::optional<TimeStep> step = TimeStep::of(time);
  return step && step->is_even() ? std::optional(steps * step->shortest) : std::nullopt;
}

std::vector<double> valid_times(const Coordinate& time, int lead, std::optional<double> lead_seconds) {
  const double unit = seconds_in(time.units());
  const std::optional<double> own = seconds_in_steps(&time, lead);
  // Where the file's steps are the training data's, its own numbers are used, which no sum could match
  // exactly.
  if (lead_seconds && unit > 0 && !(own && same_duration(*own, *lead_seconds))) {
    std::vector<double> valid = time.positions();
    for (double& position : valid) position += *lead_seconds / unit;
    return valid;
  }
  if (!time.direction()) return {};
  const std::vector<double> times = in_order_of_time(time, time.positions());
  const std::optional<MonthlySeries> months = MonthlySeries::fit(time, times);
  const double step = time.even_step() != 0 ? std::abs(time.even_step()) : usual_step(times);
  std::vector<int> gaps = steps_after_gaps(&time);
  for (int& gap : gaps)
    gap = time.direction() == Direction::descending ? static_cast<int>(times.size()) - gap : gap;
  std::ranges::sort(gaps);
  std::vector<double> valid(times.size());
  for (int i = 0; i < std::ssize(valid); ++i) {
    const auto gap = std::ranges::upper_bound(gaps, i);
    const int last = (gap == gaps.end() ? static_cast<int>(times.size()) : *gap) - 1;
    const double later = 1.0 * i + lead;
    valid[i] = later <= last
                   ? times[i + lead]
                   : times[last] + (months ? months->time_between(last, later) : (later - last) * step);
  }
  return in_order_of_time(time, std::move(valid));
}

}  // namespace ag
