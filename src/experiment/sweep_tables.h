// A ranking for people and for spreadsheets.
#pragma once

#include "experiment/sweep_ranking.h"
#include "render/table.h"

namespace ag {

inline constexpr std::array kRankingFiles{"ranking.html", "ranking.csv", "runs.csv"};

// A header, and a row for each setting.
std::vector<TableRow> ranking_rows(const Ranking& ranking);

const char* status_name(RunOutcome::Status status);

// Writes kRankingFiles.
void write_ranking(const Ranking& ranking, const SweepPlan& plan);

}  // namespace ag
