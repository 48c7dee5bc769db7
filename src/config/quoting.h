// Any bytes as a TOML string and back. TOML is UTF-8 and file names need not be, so a stray byte 0xNN is
// written as the private character \uEFNN.
#pragma once

#include <string>
#include <string_view>

namespace ag {

// On one line, so that it is safe in a comment too. It is also valid JSON.
std::string toml_string(std::string_view bytes);

// The bytes that a parsed string stands for.
std::string bytes_of_toml_string(std::string_view parsed);

}  // namespace ag
