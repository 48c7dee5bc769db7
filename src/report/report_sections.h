// What the reports of training and of evaluation have in common, as HTML.
#pragma once

#include "metrics/metrics.h"
#include "model/model_file.h"
#include "render/panels.h"
#include "render/table.h"
#include "report/pair_sample.h"

namespace ag {

// Adds the figures that are defined.
void add_facts(std::vector<Fact>& facts, const Figures& figures, std::string_view prefix);

// A row for each list of figures, after the cells given for it. `rows` starts with the header. A figure that
// is nowhere defined is left out.
std::string figure_table(std::vector<TableRow> rows, std::span<const Figures* const> figures);

// By class or channel, with the confusion matrix, or with predicted against true values for each sample.
std::string scores_section(const Scores& scores, std::span<const PairSample> samples, const Scaling& target,
                           std::string remark);

// `extent` encloses the data. An axis on which it is 1 has no taps, and is left out.
std::string weights_section(const Network& network, std::span<const float> parameters, const Extent& extent);

// With paths as seen from the page's folder.
std::string config_section(const Config& config, const std::filesystem::path& page);

}  // namespace ag
