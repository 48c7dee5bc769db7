#include "selftest/guarded_backend.h"

#include <algorithm>

namespace ag::selftest {
namespace {

constexpr size_t kGuardBytes = 1024;
constexpr std::byte kNanByte{0xFF};  // NaN in every floating-point format

}  // namespace

Buffer GuardedBackend::allocate(size_t bytes) {
  const std::vector poison(bytes + 2 * kGuardBytes, kNanByte);
  const Buffer whole = inner_.allocate(poison.size());
  inner_.upload(whole.get(), poison.data(), poison.size());
  buffers_.emplace_back(whole, bytes);
  return {whole, static_cast<std::byte*>(whole.get()) + kGuardBytes};
}

bool GuardedBackend::intact() const {
  std::vector<std::byte> guard(kGuardBytes);
  for (const auto& [buffer, bytes] : buffers_) {
    for (const size_t offset : {size_t{0}, kGuardBytes + bytes}) {
      inner_.download(guard.data(), static_cast<std::byte*>(buffer.get()) + offset, kGuardBytes);
      if (std::ranges::count(guard, kNanByte) != kGuardBytes) return false;
    }
  }
  return true;
}

}  // namespace ag::selftest
