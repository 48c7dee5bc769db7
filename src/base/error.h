#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace ag {

// A fault in what the user gave: usage, config, data or model. The program exits with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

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
