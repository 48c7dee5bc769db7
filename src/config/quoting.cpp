#include "config/quoting.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cstdint>

namespace ag {
namespace {

constexpr uint32_t kStrayBytes = 0xEF00;

struct Character {
  uint32_t code = 0;
  size_t length = 0;  // 0 for what is not UTF-8

  bool stands_for_byte() const { return code >= kStrayBytes + 0x80 && code <= kStrayBytes + 0xFF; }
  bool is_control() const {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029;
  }
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return {lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return {};
  uint32_t code = lead & (0x7FU >> length);
  for (const char letter : text.substr(1, length - 1)) {
    const auto byte = static_cast<uint8_t>(letter);
    if (std::countl_one(byte) != 1) return {};
    code = code << 6U | (byte & 0x3FU);
  }
  constexpr std::array<uint32_t, 3> kLeastCodes{0x80, 0x800, 0x10000};
  if (code < kLeastCodes[length - 2] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return {};
  return {code, length};
}

}  // namespace

std::string toml_string(std::string_view bytes) {
  std::string text = "\"";
  while (!bytes.empty()) {
    Character next = first_character(bytes);
    if (next.length == 0 || next.stands_for_byte()) next = {kStrayBytes + static_cast<uint8_t>(bytes[0]), 1};
    if (next.code == '"' || next.code == '\\') text += '\\';
    text += next.is_control() || next.stands_for_byte() ? fmt::format("\\u{:04X}", next.code)
                                                        : std::string(bytes.substr(0, next.length));
    bytes.remove_prefix(next.length);
  }
  return text + '"';
}

std::string bytes_of_toml_string(std::string_view parsed) {
  std::string bytes;
  while (!parsed.empty()) {
    const Character next = first_character(parsed);
    bytes += next.stands_for_byte() ? static_cast<char>(next.code - kStrayBytes) : parsed.front();
    parsed.remove_prefix(next.stands_for_byte() ? next.length : 1);
  }
  return bytes;
}

}  // namespace ag
