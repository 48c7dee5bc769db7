// Plots with axes, as inline SVG.
#pragma once

#include <utility>

#include "render/image.h"

namespace ag {

// Keeps a few hundred points however many it is given: each stands for a run of them.
class Curve {
 public:
  struct Point {
    double x = 0;  // the mean, as y is
    double y = 0;
    double low = 0;
    double high = 0;
    int64_t count = 0;
  };

  explicit Curve(std::string name = "") : name_(std::move(name)) {}

  // In the order of x. A y that is not finite is left out.
  void add(double x, double y);

  const std::string& name() const { return name_; }
  std::span<const Point> points() const { return points_; }

 private:
  std::string name_;
  std::vector<Point> points_;
  int64_t run_ = 1;
};

struct ChartTerms {
  std::string title;
  std::string x;
  std::string y;
  double last_x = 0;                // if given, x runs from 0 to this, so that charts line up
  bool may_be_logarithmic = false;  // y is then, if it spans more than a factor of ten
};

// Each curve's means as a line, and the range that they stand for as a band. x counts whole things.
std::string line_chart(const ChartTerms& terms, std::span<const Curve> curves);

// How densely the pairs lie, with the diagonal on which the two are equal.
std::string agreement_chart(const ChartTerms& terms, std::span<const float> x, std::span<const float> y);

}  // namespace ag
