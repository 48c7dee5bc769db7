#include "experiment/init_question.h"

#include "base/error.h"

namespace ag {

void ask(const Log& log, const std::string& place, std::string_view finding,
         std::span<const Answer> answers) {
  size_t width = 0;
  for (const Answer& answer : answers) width = std::max(width, log.spell(answer.options).size());
  std::string lines;
  for (const Answer& answer : answers)
    lines += fmt::format("\n  {:{}}  {}", log.spell(answer.options), width, answer.when);
  refuse("{}: {}, which could mean several things. Pass one of:{}", place, finding, lines);
}

}  // namespace ag
