#include "selftest/suite.h"

#include <algorithm>

#include "config/names.h"
#include "selftest/trial.h"

namespace ag::selftest {
namespace {

void add_verdicts(std::vector<Verdict>& verdicts, const std::vector<std::unique_ptr<Backend>>& all,
                  const std::vector<Case>& cases, Element element) {
  std::vector<Backend*> backends;
  const size_t first = verdicts.size();
  for (const auto& backend : all) {
    if (!backend->computes_in(element)) continue;
    backends.push_back(backend.get());
    verdicts.push_back({.device = backend->name() + ", " + name_of(element)});
  }
  if (backends.empty()) return;
  for (const Case& listed : cases) {
    const Case tried = element == Element::fp32 ? listed : listed.smoothed();
    const Trial trial(tried, element);
    const Results expected = trial.expected();
    for (size_t i = 0; i < backends.size(); ++i) {
      const std::string difference = compare(trial.run(*backends[i], element), expected, element);
      if (difference.empty()) {
        ++verdicts[first + i].passed;
      } else {
        verdicts[first + i].failures.push_back(tried.describe() + ": " + difference);
      }
    }
  }
}

}  // namespace

std::vector<Verdict> run_suite(const std::vector<std::unique_ptr<Backend>>& backends,
                               const std::vector<Case>& cases) {
  std::vector<Verdict> verdicts;
  for (const Element element : {Element::fp32, Element::bf16}) {
    add_verdicts(verdicts, backends, cases, element);
  }
  return verdicts;
}

std::string spot_check(Backend& tested, Backend& trusted, Case model, Element precision) {
  model.extent = {3, 6, 8};
  model.masked = true;
  // Rounding grows with depth, so the middle of a deep stack is left out.
  constexpr ptrdiff_t kKeptAtEachEnd = 2;
  ModelConfig& layers = model.config.model;
  if (layers.architecture == Architecture::gcn && std::ssize(layers.channels) > 2 * kKeptAtEachEnd) {
    layers.channels.erase(layers.channels.begin() + kKeptAtEachEnd, layers.channels.end() - kKeptAtEachEnd);
  }
  layers.depth = 1;
  // Taps have to land inside the small grid to be tested.
  layers.dilation = {std::min(std::ranges::max(layers.dilation), 2)};
  TrainConfig& train = model.config.train;
  train = {.loss = train.loss, .class_weights = train.class_weights, .dice_prior = train.dice_prior};
  // Both sides round here, and users' widths are far larger than the table's. A false alarm would stop their
  // run.
  constexpr double kSlack = 4;
  const Trial trial(model.smoothed());
  return compare(trial.run(tested, precision), trial.run(trusted, Element::fp32), precision, kSlack);
}

}  // namespace ag::selftest
