#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ag {

// The results of body(i) for each i below `count`, from a child process, so nothing else that it does lasts.
// A call has no result if it throws, crashes or computes for over `most_seconds`, and a new child then goes
// on with the next.
//
// A process that has other threads makes the calls itself, without that protection. A child would inherit
// the locks that they hold, in an allocator for instance, and would wait for them for ever.
std::vector<std::optional<std::string>> run_isolated(size_t count, int most_seconds,
                                                     const std::function<std::string(size_t)>& body);

}  // namespace ag
