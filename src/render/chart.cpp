#include "render/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "render/html.h"

namespace ag {
namespace {

constexpr size_t kMostCurvePoints = 512;

// In the units of the SVG, which are about pixels.
constexpr double kPlotLeft = 58;
constexpr double kPlotTop = 8;
constexpr double kPlotWidth = 280;

void merge_into(Curve::Point& point, const Curve::Point& next) {
  point.count += next.count;
  const double share = static_cast<double>(next.count) / static_cast<double>(point.count);
  point.x += share * (next.x - point.x);
  point.y += share * (next.y - point.y);
  point.low = std::min(point.low, next.low);
  point.high = std::max(point.high, next.high);
}

std::string tick_label(double value) {
  const double size = std::abs(value);
  if (size >= 1e6 && size < 1e9) return fmt::format("{:.7g}M", value / 1e6);
  if (size >= 1e4 && size < 1e6) return fmt::format("{:.7g}k", value / 1e3);
  return fmt::format("{:.7g}", value);
}

struct ChartAxis {
  // From 0 to 1.
  double share(double value) const {
    const auto [low, high] = interval;
    return logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
  }

  std::vector<double> ticks() const { return logarithmic ? decade_ticks() : even_ticks(); }

  std::vector<double> even_ticks() const {
    const double least = std::max((interval.high - interval.low) / 6, least_step);
    const double power = std::pow(10, std::floor(std::log10(least)));
    const double step = power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
    std::vector<double> values;
    for (int i = 0; i <= 6; ++i) {
      const double value = (std::ceil(interval.low / step) + i) * step;
      if (value <= interval.high) values.push_back(value);
    }
    return values;
  }

  std::vector<double> decade_ticks() const {
    const auto first = static_cast<int>(std::floor(std::log10(interval.low)));
    const auto last = static_cast<int>(std::floor(std::log10(interval.high)));
    std::vector<double> values;
    for (int decade = first; decade <= last; decade += 1 + (last - first) / 7) {
      for (const double digit : {1, 3}) {
        const double value = digit * std::pow(10, decade);
        const bool has_room = digit == 1 || last - first <= 3;
        if (has_room && value >= interval.low && value <= interval.high) values.push_back(value);
      }
    }
    return values;
  }

  Interval interval;
  bool logarithmic = false;
  double least_step = 0;
};

struct ChartFrame {
  double across(double value) const { return kPlotLeft + kPlotWidth * x.share(value); }
  double down(double value) const { return kPlotTop + height * (1 - y.share(value)); }
  std::string place(double at, double value) const {
    return fmt::format("{:.1f},{:.1f} ", across(at), down(value));
  }

  std::string around(const ChartTerms& terms, const std::string& marks, const std::string& legend) const {
    const double bottom = kPlotTop + height;
    std::string svg;
    for (const double tick : x.ticks()) {
      svg += fmt::format(R"(<path class="rule" d="M{0:.1f},{1}V{2}"/><text x="{0:.1f}" y="{3}">{4}</text>)",
                         across(tick), kPlotTop, bottom, bottom + 15, tick_label(tick));
    }
    for (const double tick : y.ticks()) {
      svg += fmt::format(
          R"(<path class="rule" d="M{0},{1:.1f}h{2}"/><text class="end" x="{3}" y="{1:.1f}" dy="4">{4}</text>)",
          kPlotLeft, down(tick), kPlotWidth, kPlotLeft - 5, tick_label(tick));
    }
    svg += fmt::format(R"(<path class="axis" d="M{},{}V{}h{}"/>)", kPlotLeft, kPlotTop, bottom, kPlotWidth);
    svg += fmt::format(
        R"svg(<text x="{}" y="{}">{}</text><text transform="translate(10,{})rotate(-90)">{}</text>)svg",
        kPlotLeft + kPlotWidth / 2, bottom + 31, as_html_text(terms.x), kPlotTop + height / 2,
        as_html_text(terms.y));
    return fmt::format(
        "<figure>{}<svg viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{}\">{}{}</svg>{}</figure>\n",
        html_element("figcaption", terms.title), kPlotLeft + kPlotWidth + 16, bottom + 36,
        as_html_text(terms.title), svg, marks, legend);
  }

  ChartAxis x;
  ChartAxis y;
  double height;
};

ChartFrame frame_for(const ChartTerms& terms, std::span<const Curve> curves) {
  Interval along{INFINITY, -INFINITY};
  std::vector<float> values;
  for (const Curve& curve : curves) {
    for (const Curve::Point& point : curve.points()) {
      along = {std::min(along.low, point.x), std::max(along.high, point.x)};
      values.insert(values.end(), {static_cast<float>(point.low), static_cast<float>(point.high)});
    }
  }
  if (values.empty()) along = {};
  if (terms.last_x > 0) along = {0, terms.last_x};
  if (along.low == along.high) along = {along.low - 1, along.high + 1};
  const auto [low, high] = interval_of(std::move(values), 0);
  const bool logarithmic = terms.may_be_logarithmic && low > 0 && high > 10 * low;
  const double margin = (high - low) / 25;
  return {.x = {.interval = along, .least_step = 1},
          .y = {logarithmic ? Interval{low / 1.1, high * 1.1} : Interval{low - margin, high + margin},
                logarithmic},
          .height = 180};
}

std::string curve_marks(const ChartFrame& frame, std::span<const Curve::Point> points,
                        const std::string& colour) {
  constexpr size_t kMostDots = 40;
  std::string line;
  std::string band;
  std::string marks;
  for (const Curve::Point& point : points) {
    line += frame.place(point.x, point.y);
    band.insert(0, frame.place(point.x, point.low)).append(frame.place(point.x, point.high));
    if (points.size() > kMostDots) continue;
    marks += fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5" fill="{}"><title>{:.0f}: {:.6g}</title></circle>)",
        frame.across(point.x), frame.down(point.y), colour, point.x, point.y);
  }
  if (!points.empty() && points.front().count > 1) {
    marks += fmt::format(R"(<polygon points="{}" fill="{}" opacity=".22"/>)", band, colour);
  }
  return fmt::format(R"(<polyline points="{}" stroke="{}"/>{})", line, colour, marks);
}

}  // namespace

void Curve::add(double x, double y) {
  if (!std::isfinite(y)) return;
  const Point point{x, y, y, y, 1};
  if (points_.size() == kMostCurvePoints && points_.back().count == run_) {
    for (size_t i = 0; i < kMostCurvePoints / 2; ++i)
      merge_into(points_[i] = points_[2 * i], points_[2 * i + 1]);
    points_.resize(kMostCurvePoints / 2);
    run_ *= 2;
  }
  if (!points_.empty() && points_.back().count < run_) return merge_into(points_.back(), point);
  points_.push_back(point);
}

std::string line_chart(const ChartTerms& terms, std::span<const Curve> curves) {
  const ChartFrame frame = frame_for(terms, curves);
  std::string marks;
  std::vector<Swatch> swatches;
  for (const Curve& curve : curves) {
    swatches.push_back({distinct_colour(swatches.size()), curve.name()});
    marks += curve_marks(frame, curve.points(), as_css(swatches.back().colour));
  }
  return frame.around(terms, marks, curves.size() > 1 ? html_legend(swatches) : "");
}

std::string agreement_chart(const ChartTerms& terms, std::span<const float> x, std::span<const float> y) {
  constexpr int kBins = 94;
  std::vector<float> both(x.begin(), x.end());
  both.insert(both.end(), y.begin(), y.end());
  const auto [low, high] = interval_of(std::move(both), 0.0005);
  const ChartAxis axis{{low - (high - low) / 50, high + (high - low) / 50}};
  const auto bin = [&](float value) {
    return static_cast<int>(std::clamp(axis.share(value) * kBins, 0.0, kBins - 1.0));
  };
  std::vector<float> density(size_t{kBins} * kBins);
  for (size_t i = 0; i < x.size(); ++i) {
    if (std::isfinite(x[i]) && std::isfinite(y[i])) density[(kBins - 1 - bin(y[i])) * kBins + bin(x[i])] += 1;
  }
  for (float& count : density) count = count > 0 ? std::log(count) : NAN;
  const Shading shading(Ramp::heat, {0, std::max(interval_of(density, 0).high, 1.0)});
  const std::string marks = fmt::format(
      R"(<image x="{0}" y="{1}" width="{2}" height="{2}" href="{3}"/><path class="equal" d="M{0},{4}l{2},-{2}"/>)",
      kPlotLeft, kPlotTop, kPlotWidth, shading.image(density, kBins), kPlotTop + kPlotWidth);
  return ChartFrame{axis, axis, kPlotWidth}.around(terms, marks, "");
}

}  // namespace ag
