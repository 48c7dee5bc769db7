// Whole numbers in as few bytes as they need. A byte holds seven bits, and its top bit says that more follow.
#pragma once

#include <cstdint>
#include <string>

namespace ag {

inline constexpr unsigned kMoreBytes = 128;

inline void append_leb128(std::string& bytes, uint64_t number) {
  for (; number >= kMoreBytes; number /= kMoreBytes)
    bytes += static_cast<char>(number % kMoreBytes + kMoreBytes);
  bytes += static_cast<char>(number);
}

// Moves `next` past the number.
inline uint64_t read_leb128(const char*& next) {
  for (uint64_t number = 0, place = 1;; place *= kMoreBytes) {
    const auto byte = static_cast<unsigned char>(*next++);
    number += byte % kMoreBytes * place;
    if (byte < kMoreBytes) return number;
  }
}

}  // namespace ag
