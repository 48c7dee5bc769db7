#include "report/report_sections.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "config/writer.h"
#include "render/chart.h"
#include "render/html.h"
#include "report/slices.h"

namespace ag {
namespace {

// The root mean square of the weights that the taps use.
double weight_size(const Layer& layer, std::span<const float> parameters, std::initializer_list<int> taps) {
  const int64_t count = int64_t{layer.inputs} * layer.outputs;
  double squares = 0;
  for (const int tap : taps) {
    for (const double weight : parameters.subspan(layer.weight_offset + layer.matrix[tap] * count, count)) {
      squares += weight * weight;
    }
  }
  return std::sqrt(squares / static_cast<double>(count * std::ssize(taps)));
}

std::string predicted_against_true(const PairSample& sample, size_t channel, double baseline) {
  std::vector<float> truth;
  std::vector<float> predicted;
  for (const PairSample::Pair& pair : sample.pairs()) {
    truth.push_back(static_cast<float>(pair.truth - baseline));
    predicted.push_back(static_cast<float>(pair.predicted - baseline));
  }
  return agreement_chart({fmt::format("Channel {}, {}", channel, count_of(truth.size(), "voxel")),
                          less_baseline("true", baseline), less_baseline("predicted", baseline)},
                         truth, predicted);
}

std::string part_table(const std::string& kind, std::span<const PartScores> parts) {
  std::vector<TableRow> rows{{kind, "voxels"}};
  std::vector<const Figures*> figures;
  for (const PartScores& part : parts) {
    rows.push_back({part.title, fmt::format("{:.0f}", part.voxels)});
    figures.push_back(&part.figures);
  }
  return figure_table(std::move(rows), figures);
}

}  // namespace

void add_facts(std::vector<Fact>& facts, const Figures& figures, std::string_view prefix) {
  for (const Figure& figure : figures) {
    if (!std::isnan(figure.value))
      facts.push_back({std::string(prefix) + figure.heading, format_figure(figure)});
  }
}

std::string figure_table(std::vector<TableRow> rows, std::span<const Figures* const> figures) {
  for (size_t column = 0; column < figures.front()->size(); ++column) {
    const auto is_undefined = [&](const Figures* row) { return std::isnan((*row)[column].value); };
    if (std::ranges::all_of(figures, is_undefined)) continue;
    rows.front().emplace_back((*figures.front())[column].heading);
    for (size_t i = 0; i < figures.size(); ++i) rows[1 + i].push_back(format_figure((*figures[i])[column]));
  }
  return html_table(rows);
}

std::string scores_section(const Scores& scores, std::span<const PairSample> samples, const Scaling& target,
                           std::string remark) {
  const std::string kind = scores.head == Head::softmax   ? "class"
                           : scores.head == Head::sigmoid ? "label"
                                                          : "channel";
  std::vector<std::string> names(scores.parts.size());
  std::ranges::transform(scores.parts, names.begin(), &PartScores::title);
  std::string html;
  if (!scores.regions.empty())
    html = captioned("Regions, which the means are over", part_table("region", scores.regions));
  html += captioned("Scores", part_table(kind, scores.parts));
  if (scores.head == Head::softmax) html += confusion_matrix(names, scores.confusion());
  for (size_t c = 0; c < samples.size(); ++c)
    html += predicted_against_true(samples[c], c, target.baseline(static_cast<int>(c)));
  if (!samples.empty()) remark += " Brighter is denser, and a perfect model lies on the dashed line.";
  if (scores.coverage.is_sparse()) remark += " " + sparse_caveat(scores.coverage);
  return html_section("Scores by " + kind, remark, html_row(html));
}

std::string weights_section(const Network& network, std::span<const float> parameters, const Extent& extent) {
  constexpr std::string_view kHeading = "Weight by axis";
  if (network.config().weights == Weights::shared) {
    return html_section(kHeading, "With model.weights = \"shared\", every axis has the same weights.", "");
  }
  std::vector<int> axes;
  std::vector<Swatch> parts;
  for (int axis = 0; axis < 3; ++axis) {
    if (extent[axis] == 1) continue;
    axes.push_back(axis);
    parts.push_back({distinct_colour(axis), std::string(1, "zyx"[axis])});
  }
  std::vector<ShareRow> rows;
  const std::vector<Layer>& layers = network.layers();
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    if (layer.is_pointwise()) continue;
    ShareRow row{.name = fmt::format("layer {}: {} → {}", i, layer.inputs, layer.outputs)};
    if (network.config().architecture == Architecture::multigrid)
      row.name += fmt::format(", level {}", layer.level);
    std::vector<std::string> sizes;
    for (size_t a = 0; a < axes.size(); ++a) {
      row.amounts.push_back(weight_size(layer, parameters, {2 * axes[a], 2 * axes[a] + 1}));
      sizes.push_back(parts[a].name + " " + format_score(row.amounts.back()));
    }
    if (layer.matrix[kSelfTap] != kUnusedTap)
      sizes.push_back("self " + format_score(weight_size(layer, parameters, {kSelfTap})));
    row.remark = fmt::format("{}", fmt::join(sizes, " · "));
    rows.push_back(std::move(row));
  }
  return html_section(
      kHeading,
      "The root mean square of each axis's weights, and its share among the axes. Shares start about equal.",
      share_bars(parts, rows));
}

std::string config_section(const Config& config, const std::filesystem::path& page) {
  return html_section("Config", "As it was resolved, with every default filled in.",
                      html_listing(format_config(config, std::filesystem::absolute(page).parent_path())));
}

}  // namespace ag
