#include "render/panels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "render/html.h"

namespace ag {
namespace {

// NaN in a row that has no counts.
std::vector<float> row_shares(std::span<const double> counts, size_t classes) {
  std::vector<float> shares(counts.size(), NAN);
  for (size_t first = 0; first < counts.size(); first += classes) {
    const std::span<const double> row = counts.subspan(first, classes);
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    for (size_t i = 0; sum > 0 && i < classes; ++i) shares[first + i] = static_cast<float>(row[i] / sum);
  }
  return shares;
}

std::string confusion_cells(std::span<const std::string> names, std::span<const double> counts,
                            std::span<const float> shares) {
  std::string html = R"(<div class="scroll"><table class="matrix"><tr><th>true \ predicted</th>)";
  for (const std::string& name : names) html += html_element("th", name);
  size_t cell = 0;
  for (const std::string& name : names) {
    html += "</tr>\n<tr>" + html_element("th", name);
    for (const size_t end = cell + names.size(); cell < end; ++cell) {
      const double share = counts[cell] > 0 ? shares[cell] : 0;
      html += fmt::format(R"(<td style="background:{}{}" title="{:.0f} voxels">{}</td>)",
                          as_css(colour_on(Ramp::blue, share)), share > 0.6 ? ";color:#fff" : "",
                          counts[cell], share > 0 ? fmt::format("{:.1f}", 100 * share) : "");
    }
  }
  return html + "</tr></table></div>";
}

std::string commonest_mistakes(std::span<const std::string> names, std::span<const double> counts,
                               std::span<const float> shares) {
  constexpr size_t kMostMistakes = 12;
  const size_t classes = names.size();
  std::vector<size_t> cells;
  for (size_t cell = 0; cell < counts.size(); ++cell) {
    if (counts[cell] > 0 && cell / classes != cell % classes) cells.push_back(cell);
  }
  std::ranges::stable_sort(cells, [&](size_t a, size_t b) { return counts[a] > counts[b]; });
  cells.resize(std::min(cells.size(), kMostMistakes));
  std::vector<TableRow> rows{{"true", "predicted", "voxels", "% of true"}};
  for (const size_t cell : cells) {
    rows.push_back({names[cell / classes], names[cell % classes], fmt::format("{:.0f}", counts[cell]),
                    fmt::format("{:.1f}", 100 * shares[cell])});
  }
  return html_table(rows, 2);
}

}  // namespace

std::string html_facts(std::span<const Fact> facts) {
  std::string html;
  for (const Fact& fact : facts) {
    html += fmt::format("<div>{}{}</div>", html_element("dt", fact.name), html_element("dd", fact.value));
  }
  return fmt::format("<dl>{}</dl>\n", html);
}

std::string html_row(std::string_view html) { return fmt::format("<div class=\"row\">{}</div>\n", html); }

std::string html_listing(std::string_view text) {
  return fmt::format("<div class=\"scroll\">{}</div>\n", html_element("pre", text));
}

std::string captioned(std::string_view caption, std::string_view html) {
  return fmt::format("<figure class=\"snug\">{}{}</figure>\n", html_element("figcaption", caption), html);
}

std::string confusion_matrix(std::span<const std::string> names, std::span<const double> counts) {
  constexpr size_t kMostInCells = 14;
  const std::vector<float> shares = row_shares(counts, names.size());
  if (names.size() <= kMostInCells) {
    return captioned("Confusion, in % of each true class", confusion_cells(names, counts, shares));
  }
  const Shading shading(Ramp::blue, {0, 1});
  return captioned("Confusion: true class down, predicted across",
                   fmt::format(R"(<img class="matrix{}" alt="confusion matrix" src="{}">{})",
                               names.size() > 400 ? " smooth" : "",
                               shading.image(shares, static_cast<int>(names.size())), shading.legend())) +
         captioned("The commonest mistakes", commonest_mistakes(names, counts, shares));
}

std::string share_bars(std::span<const Swatch> parts, std::span<const ShareRow> rows) {
  std::string html;
  for (const ShareRow& row : rows) {
    const double sum = std::accumulate(row.amounts.begin(), row.amounts.end(), 0.0);
    std::string bar;
    for (size_t i = 0; std::isfinite(sum) && sum > 0 && i < parts.size(); ++i) {
      bar += fmt::format(R"(<span style="width:{0:.2f}%;background:{1}">{2} {0:.0f}%</span>)",
                         100 * row.amounts[i] / sum, as_css(parts[i].colour), as_html_text(parts[i].name));
    }
    html += fmt::format("{}<div class=\"bar\">{}</div>{}\n", html_element("div", row.name), bar,
                        html_element("small", row.remark));
  }
  return fmt::format("<div class=\"scroll bars\">{}</div>\n", html);
}

std::string image_grid(std::span<const ImageColumn> columns, std::span<const ImageRow> rows) {
  std::string html = "<div></div>";
  for (const ImageColumn& column : columns) html += html_element("strong", column.name);
  for (const ImageRow& row : rows) {
    html +=
        fmt::format("\n<div>{}{}</div>", html_element("strong", row.name), html_element("small", row.remark));
    for (size_t i = 0; i < columns.size(); ++i) {
      html +=
          fmt::format(R"(<img alt="{}, {}" style="width:{:.4g}%;aspect-ratio:{:.5g}" src="{}">)",
                      as_html_text(columns[i].name), as_html_text(row.name), 100 * std::min(row.aspect, 1.0),
                      row.aspect, columns[i].shading.image(row.images[i], row.width));
    }
  }
  html += "\n<div></div>";
  for (const ImageColumn& column : columns) html += column.shading.legend();
  return fmt::format("<div class=\"images\" style=\"--columns:{}\">{}</div>\n", columns.size(), html);
}

}  // namespace ag
