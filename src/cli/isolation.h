#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ag::cli {

// The results of task(i) for each i below `count`, from a child process, so nothing else that it does lasts.
// A task has no result if it throws, crashes or computes for over kMostSecondsToOpen, and a new child then
// goes on with the next.
//
// A process that has other threads runs none of the tasks. A child would inherit the locks that they hold, in
// an allocator for instance, and would wait for them for ever.
std::vector<std::optional<std::string>> run_isolated(size_t count,
                                                     const std::function<std::string(size_t)>& task);

}  // namespace ag::cli
