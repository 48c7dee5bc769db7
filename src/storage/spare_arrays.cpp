#include "storage/spare_arrays.h"

#include <algorithm>
#include <cstdlib>

#include "base/huge_pages.h"

namespace ag::storage {

void SpareArrays::set_capacity(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  capacity_ = bytes;
}

SpareArrays::Array SpareArrays::allocate(size_t bytes) {
  constexpr size_t kCacheLine = 64;
  const bool is_large = bytes >= kHugePage;
  void* values = nullptr;
  if (posix_memalign(&values, is_large ? kHugePage : kCacheLine, bytes) != 0) throw std::bad_alloc();
  ask_for_huge_pages(values, bytes);
  return {{static_cast<std::byte*>(values), std::free}, bytes};
}

std::shared_ptr<std::byte> SpareArrays::take(size_t bytes) {
  std::unique_lock lock(mutex_);
  // The caller may keep the array for long, so it should not be much larger than it seems.
  const auto found = std::ranges::find_if(
      spare_, [&](const Array& array) { return array.bytes >= bytes && array.bytes <= bytes + bytes / 4; });
  Array array = found == spare_.end() ? allocate(bytes) : std::move(*found);
  if (found != spare_.end()) spare_.erase(found);
  lock.unlock();
  return {array.values.release(), [pool = weak_from_this(), size = array.bytes](std::byte* values) {
            Array returned{{values, std::free}, size};
            if (const std::shared_ptr<SpareArrays> alive = pool.lock()) alive->keep(std::move(returned));
          }};
}

void SpareArrays::keep(Array array) {
  constexpr size_t kMostArrays = 8;
  const std::scoped_lock lock(mutex_);
  if (array.bytes > capacity_) return;
  spare_.push_front(std::move(array));
  size_t count = 0;
  size_t bytes = 0;
  spare_.remove_if(
      [&](const Array& kept) { return ++count > kMostArrays || (bytes += kept.bytes) > capacity_; });
}

}  // namespace ag::storage
