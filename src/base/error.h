#pragma once

#include <fmt/format.h>

#include "anisogrid/anisogrid.h"

namespace ag {

// The program exits with status 2 on one.
using anisogrid::InputError;

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

// Calls body(), and returns the message of the InputError that it throws, if any.
template <class Body>
std::string input_error_of(const Body& body) {
  try {
    body();
    return {};
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace ag
