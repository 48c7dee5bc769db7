// A header of numbers at fixed offsets, in either byte order.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "storage/block_source.h"

namespace ag::storage::scans {

// A number, or the first of a row of them.
struct Slot {
  size_t offset;
  Number number;
};

struct BinaryHeader {
  double get(const Slot& slot, size_t index = 0) const {
    double number = 0;
    with_type(slot.number, [&](auto value) {
      std::memcpy(&value, &bytes[slot.offset + index * sizeof value], sizeof value);
      if (swapped) swap_bytes(std::as_writable_bytes(std::span(&value, 1)), slot.number);
      number = static_cast<double>(value);
    });
    return number;
  }

  // In this machine's byte order.
  void set(const Slot& slot, size_t index, double number) {
    with_type(slot.number, [&]<class T>(T value) {
      value = static_cast<T>(number);
      std::memcpy(&bytes[slot.offset + index * sizeof value], &value, sizeof value);
    });
  }

  // Copies that many numbers of a slot.
  void take(const BinaryHeader& from, const Slot& from_slot, const Slot& slot, size_t count) {
    for (size_t i = 0; i < count; ++i) set(slot, i, from.get(from_slot, i));
  }

  std::string text(size_t offset, size_t size) const {
    return {reinterpret_cast<const char*>(&bytes[offset]), size};
  }
  void set_text(size_t offset, std::string_view text) {
    std::ranges::copy(std::as_bytes(std::span(text)), &bytes[offset]);
  }

  std::vector<std::byte> bytes;
  bool swapped = false;
};

}  // namespace ag::storage::scans
