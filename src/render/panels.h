// The drawings of a page that have no axes.
#pragma once

#include "render/image.h"

namespace ag {

struct Fact {
  std::string name;
  std::string value;
};

// A row of headline figures.
std::string html_facts(std::span<const Fact> facts);

// Lays drawings side by side, as far as they fit.
std::string html_row(std::string_view html);

// Preformatted text, in columns.
std::string html_listing(std::string_view text);

std::string captioned(std::string_view caption, std::string_view html);

// Counts by true class and then predicted class, shaded by their share of the row. Many classes become an
// image, with a list of the commonest mistakes.
std::string confusion_matrix(std::span<const std::string> names, std::span<const double> counts);

struct ShareRow {
  std::string name;
  std::vector<double> amounts;  // one for each part
  std::string remark;
};

// A bar for each row, divided among the parts.
std::string share_bars(std::span<const Swatch> parts, std::span<const ShareRow> rows);

struct ImageColumn {
  std::string name;
  Shading shading;
};

struct ImageRow {
  std::string name;
  std::string remark;
  int width = 0;                           // in pixels
  double aspect = 1;                       // the true width over the true height
  std::vector<std::vector<float>> images;  // one for each column
};

std::string image_grid(std::span<const ImageColumn> columns, std::span<const ImageRow> rows);

}  // namespace ag
