// How `init` asks: it refuses, and lists the options to pass for each answer.
#pragma once

#include <span>

#include "base/log.h"

namespace ag {

struct Answer {
  std::string options;
  std::string when;
};

// The log has the caller's words for the options, whose lengths are lined up.
[[noreturn]] void ask(const Log& log, const std::string& place, std::string_view finding,
                      std::span<const Answer> answers);

}  // namespace ag
