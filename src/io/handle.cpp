#include "io/handle.h"

#include <cstring>

namespace ag::io {

void start_library() {
  // The library's own clean-up at exit crashes on a file that could not be closed, as on a full disk.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

std::string last_error() {
  std::string text;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* kept) -> herr_t {
    if (depth == 0) *static_cast<std::string*>(kept) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &text);
  // A failed system call is buried in a dump of its arguments.
  constexpr std::string_view kSystemMessage = "error message = '";
  const size_t found = text.find(kSystemMessage);
  if (found == std::string::npos) return text;
  const size_t start = found + kSystemMessage.size();
  return text.substr(start, text.find('\'', start) - start);
}

}  // namespace ag::io
