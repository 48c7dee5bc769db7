#pragma once

#include <cstdint>
#include <span>

namespace ag::storage {

// Digests tell whether data has changed by accident; they are no proof against forgery. Checkpoints and
// predictions store them, so the formula is a part of those formats.
uint64_t add_to_digest(uint64_t digest, std::span<const std::byte> bytes);

}  // namespace ag::storage
