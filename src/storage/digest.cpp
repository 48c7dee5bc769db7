#include "storage/digest.h"

#include <libdeflate.h>

#include "kernels/math/random.h"

namespace ag::storage {

uint64_t add_to_digest(uint64_t digest, std::span<const std::byte> bytes) {
  return math::derive_key(math::derive_key(digest, bytes.size()),
                          libdeflate_crc32(0, bytes.data(), bytes.size()));
}

}  // namespace ag::storage
