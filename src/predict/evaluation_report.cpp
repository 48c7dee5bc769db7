#include "predict/evaluation_report.h"

#include <fmt/ranges.h>

#include <deque>
#include <numeric>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/text.h"
#include "data/labels.h"
#include "kernels/math/random.h"
#include "model/held_model.h"
#include "predict/batch.h"
#include "render/chart.h"
#include "render/html.h"
#include "report/report_sections.h"
#include "report/slices.h"
#include "storage/digest.h"

namespace ag {
namespace {

constexpr size_t kMostSlicedVolumes = 3;

// Those that have no figure to go by come last.
std::vector<size_t> worst_first(const Evaluation& evaluation) {
  std::vector<double> badness;
  for (size_t i = 0; i < evaluation.volumes(); ++i) {
    const double own = evaluation.volume(i).badness();
    badness.push_back(std::isnan(own) ? -INFINITY : own);
  }
  std::vector<size_t> order(badness.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return badness[a] > badness[b]; });
  return order;
}

// Object F1 or mean Dice, or else R2.
const Figure& leading_figure(const Scores& scores) {
  return scores.head == Head::linear
             ? *std::ranges::find(scores.figures, std::string_view("r2"), &Figure::key)
             : scores.figures.front();
}

std::string files_section(const Evaluation& evaluation, std::span<const size_t> order, const Log& log) {
  std::vector<TableRow> rows{{"file", "voxels"}};
  std::deque<Figures> kept;
  std::vector<const Figures*> figures;
  for (const size_t index : order) {
    const Scores scores = evaluation.volume(index);
    rows.push_back({scores.name, fmt::format("{:.0f}", scores.voxels)});
    figures.push_back(&kept.emplace_back(scores.figures));
  }
  return html_section(
      "Files, worst first",
      evaluation.overall().head == Head::linear
          ? (*evaluation.overall().judged_by != 0 ? fmt::format("By {}.", evaluation.overall().judged_by)
                                                  : "By R2, or by RMSE where the target is constant.")
          : log.spell(fmt::format("By {}. {}", leading_figure(evaluation.overall()).heading,
                                  fmt::join(evaluation.omissions(), " "))),
      figure_table(std::move(rows), figures));
}

std::string failures_section(std::span<const BatchFile> files, const Log& log) {
  std::vector<TableRow> rows{{"file", "error"}};
  for (const BatchFile& file : files) {
    if (!file.error.empty()) rows.push_back({file.path.string(), log.spell(file.error)});
  }
  return rows.size() == 1
             ? ""
             : html_section("Files that failed", "They are in none of the figures.", html_table(rows, 2));
}

std::string rollout_section(std::span<const LeadScores> rollout) {
  if (rollout.empty()) return {};
  std::string html;
  for (size_t c = 0; c < std::min<size_t>(rollout.front().scores.parts.size(), kMostDrawnChannels); ++c) {
    std::array curves{Curve("model"), Curve("persistence")};
    for (const auto& [lead, seconds, scores] : rollout) {
      curves[0].add(static_cast<double>(lead), figure(scores.parts[c].figures, "rmse"));
      curves[1].add(static_cast<double>(lead), scores.parts[c].persistence_rmse);
    }
    html += line_chart({fmt::format("Channel {}", c), "lead, in time steps", "RMSE",
                        static_cast<double>(rollout.back().lead)},
                       curves);
  }
  std::vector<TableRow> rows{{"lead"}};
  std::vector<const Figures*> figures;
  for (const LeadScores& step : rollout) {
    rows.push_back({std::to_string(step.lead)});
    figures.push_back(&step.scores.figures);
  }
  return html_section(
      "Error against lead",
      "Each step is fed with the one before, and persistence keeps the state at the start. The rest of "
      "this page is of the first step.",
      html_row(html + captioned("Scores", figure_table(std::move(rows), figures))));
}

// Calls body(box, block) for the pieces of a tile, as the file has them.
void read_tile(const Volume& volume, const Box& tile, const std::function<void(const Box&, Block&)>& body) {
  const Pieces pieces(volume, tile, Precision::full);
  for (int64_t group = 0; group < pieces.groups(); ++group) pieces.read(group, Parts::target, body);
}

void fill_from_piece(Slices& slices, const Box& piece, const Block& block, const TileResult& result,
                     Head head) {
  for (int c = 0; c < slices.channels(); ++c) {
    slices.fill(c, piece, [&](const Extent& position) {
      const int64_t v = index_in(piece, position);
      const int64_t in_tile = index_in(result.box, position);
      if (!block.exists(v)) return VoxelValues{};
      return VoxelValues{block.input.value(v, slices.input_beside(c)), block.target.value(v, c),
                         !result.objects.empty() ? result.objects[in_tile]
                         : head == Head::softmax ? result.labels[in_tile]
                                                 : result.value(c, in_tile)};
    });
  }
}

Slices slices_of(const BatchFile& file, int frame, const Reading& reading, Predictor& predictor,
                 const Cleaner& cleaner, const Stop& stop) {
  const Model& model = predictor.models().front();
  const Head head = model.config->head();
  Volume volume = volume_of(reopen(file.path, file.stamps, reading), frame, model.config->data);
  volume.survey = survey_of(volume, with_focus(survey_plan(predictor.models(), true)));
  const std::vector<Scaling> scalings = predictor.scalings_of(volume, {});
  volume.scaling = scalings.front();
  const Extent focus = focus_of(volume, model.config);
  Slices slices(model, volume, box_around(focus, drawn_extent(volume.extent), volume.extent), focus);
  const Partition tiles = predictor.tiles_of(file);
  const CoarseResults coarse = predictor.coarse_results(file, volume, scalings, {.stop = stop});
  TileResult result;
  const auto predict = [&](int64_t i) {
    stop.throw_if_requested();
    predictor.predict(volume, scalings, coarse, tiles.at(i), result);
  };
  const std::unique_ptr<HeldLabels> held = cleaner.is_on() ? cleaner.hold(volume, tiles) : nullptr;
  if (held) {
    for (int64_t i = 0; i < tiles.count(); ++i) {
      predict(i);
      held->add(i, held->encode(tiles.at(i), result));
    }
    held->settle();
  }
  for (int64_t i = 0; i < tiles.count(); ++i) {
    if (!slices.crosses(tiles.at(i))) continue;
    if (held) {
      held->fill(i, result);
    } else {
      predict(i);
    }
    read_tile(volume, tiles.at(i), [&](const Box& piece, Block& block) {
      if (head == Head::softmax) use_classes(block, model.config->data.classes, volume.target_place);
      fill_from_piece(slices, piece, block, result, head);
    });
  }
  return slices;
}

std::string describe_request(const EvaluateRequest& request, const Model& model) {
  std::string text = fmt::format("Model: {}.", model.network().describe());
  if (!request.ensemble.empty())
    text += fmt::format(" Averaged with {}.", count_of(request.ensemble.size(), "more model"));
  if (request.flips != AxisFlags{}) text += " Averaged over flips.";
  return text;
}

}  // namespace

std::vector<PairSample> sample_pairs(const TileResult& result, const Volume& volume) {
  const uint64_t key = storage::add_to_digest(volume.frame, std::as_bytes(std::span(volume.name)));
  std::vector<PairSample> samples(std::min<size_t>(volume.survey.target.size(), kMostDrawnChannels));
  read_tile(volume, result.box, [&](const Box& piece, const Block& block) {
    int64_t v = 0;
    for_each_position(piece, [&](const Extent& position) {
      const uint64_t hash = math::derive_key(key, index_in({.extent = volume.extent}, position));
      for (int c = 0; c < std::ssize(samples); ++c)
        samples[c].offer({hash, block.target.value(v, c), result.value(c, index_in(result.box, position))});
      ++v;
    });
  });
  return samples;
}

void write_evaluation_report(const EvaluateRequest& request, const EvaluatedFiles& batch,
                             std::span<const int> frames, std::span<const PairSample> pairs,
                             const Reading& reading, Predictor& predictor, const Cleaner& cleaner,
                             const Context& context) {
  const Model& model = predictor.models().front();
  const Evaluation& evaluation = batch.evaluation;
  const std::vector<size_t> order = worst_first(evaluation);
  std::vector<Fact> facts{{"volumes", std::to_string(order.size())}};
  add_facts(facts, evaluation.overall().figures, "");
  std::string body =
      html_facts(facts) + failures_section(batch.files, context.log) + rollout_section(batch.rollout) +
      files_section(evaluation, order, context.log) +
      scores_section(
          evaluation.overall(), pairs, model.normalization.predicted(),
          pairs.empty()
              ? "Scores are means over files. Voxels are counted over all of them."
              : "Scores are over the voxels of all files, and plots over a uniform sample of them.");
  for (size_t rank = 0; rank < std::min(order.size(), kMostSlicedVolumes); ++rank) {
    const Scores scores = evaluation.volume(order[rank]);
    const std::string heading = fmt::format("Slices of {}", scores.name);
    // A file that has gone since is no reason to lose the figures.
    const std::string problem = input_error_of([&] {
      const Slices slices = slices_of(*std::ranges::find(batch.files, scores.file, &BatchFile::path),
                                      frames[order[rank]], reading, predictor, cleaner, context.stop);
      const Figure& leading = leading_figure(scores);
      body += html_section(heading,
                           fmt::format("Number {} from the worst, with {} {}. {}", rank + 1, leading.heading,
                                       format_figure(leading), slices.describe()),
                           slices.html());
    });
    if (!problem.empty()) body += html_section(heading, problem, "");
  }
  std::vector<Extent> extents;
  extents.reserve(batch.files.size());
  for (const BatchFile& file : batch.files) extents.push_back(file.shape.extent);
  body += weights_section(model.network(), model.parameters, enclosing(extents)) +
          config_section(model.config, request.report);
  write_text(request.report,
             html_page("Evaluation of " + model_name(request.model), describe_request(request, model), body));
}

}  // namespace ag
