#include "storage/block_cache.h"

#include <malloc.h>

#include <atomic>

namespace ag::storage {
namespace {

// What keeping a block costs besides its values.
constexpr size_t kEntryBytes = 512;
constexpr size_t kLeastHandedBack = 8 << 20;

}  // namespace

void BlockCache::set_capacity(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  capacity_ = bytes;
  shrink_to(room());
  hand_back();
}

size_t BlockCache::capacity() const {
  const std::scoped_lock lock(mutex_);
  return capacity_;
}

bool BlockCache::has(const std::string& array, const Shape& origin) const {
  const std::scoped_lock lock(mutex_);
  return places_.contains({array, origin});
}

std::shared_ptr<std::byte> BlockCache::borrow(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes > room()) return {};
  borrowed_ += bytes;
  shrink_to(room());
  if (dropped_ > std::max(capacity_, kLeastHandedBack)) hand_back();
  return {new std::byte[bytes], [this, bytes](const std::byte* values) {
            delete[] values;
            const std::scoped_lock returning(mutex_);
            borrowed_ -= bytes;
            dropped_ += bytes;
          }};
}

std::shared_ptr<StreamRecord> BlockCache::record_of(const std::string& array) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<StreamRecord>& record = streams_[array];
  return record ? record : record = std::make_shared<StreamRecord>();
}

std::shared_ptr<OpenFile> BlockCache::scratch() {
  const std::scoped_lock lock(mutex_);
  return scratch_ ? scratch_ : scratch_ = new_scratch_file();
}

// Blocks are too small for the allocator to hand back by itself, and it keeps what one thread allocated from
// the others. So the cache could come to take its capacity once for each thread.
void BlockCache::hand_back() {
  malloc_trim(0);
  dropped_ = 0;
}

void BlockCache::shrink_to(size_t bytes) {
  for (; held_ > bytes; by_use_.pop_back()) {
    held_ -= by_use_.back()->bytes;
    dropped_ += by_use_.back()->bytes;
    places_.erase(by_use_.back()->key);
  }
}

// The memory of the oldest block, if that has to go anyway, fits and is not in use. Fresh memory is slow to
// touch.
std::unique_ptr<std::byte[]> BlockCache::recycle(size_t bytes) {
  if (held_ + bytes <= room() || by_use_.empty() || by_use_.back()->bytes != bytes ||
      by_use_.back().use_count() > 1)
    return {};
  std::atomic_thread_fence(std::memory_order_acquire);  // after its last reader's release
  std::unique_ptr<std::byte[]> values = std::move(by_use_.back()->values);
  shrink_to(held_ - bytes);
  dropped_ -= bytes;
  return values;
}

BlockCache::Values BlockCache::get(const std::string& array, const Shape& origin, size_t bytes,
                                   const std::function<void(std::byte*)>& load) {
  std::unique_lock lock(mutex_);
  Key key(array, origin);
  if (const auto found = places_.find(key); found != places_.end()) {
    by_use_.splice(by_use_.begin(), by_use_, found->second);
  } else {
    std::unique_ptr<std::byte[]> recycled = recycle(bytes + kEntryBytes);
    shrink_to(room() - std::min(room(), bytes + kEntryBytes));
    if (dropped_ > std::max(capacity_ / 16, kLeastHandedBack)) hand_back();
    Entry& fresh = *by_use_.emplace_front(std::make_shared<Entry>());
    fresh.values = std::move(recycled);
    held_ += fresh.bytes = bytes + kEntryBytes;
    places_[fresh.key = std::move(key)] = by_use_.begin();
  }
  const std::shared_ptr<Entry> entry = by_use_.front();
  lock.unlock();

  const std::scoped_lock loading(entry->loading);
  if (!entry->values) entry->values = std::make_unique_for_overwrite<std::byte[]>(bytes);
  if (!entry->is_loaded) load(entry->values.get());
  entry->is_loaded = true;
  return {entry, entry->values.get()};
}

}  // namespace ag::storage
