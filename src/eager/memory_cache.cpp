#include "eager/memory_cache.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "kernels/cpu/team.h"

namespace ag::eager {
namespace {

// malloc keeps smaller ones itself.
constexpr size_t kLeastCachedBytes = size_t{64} << 10U;

}  // namespace

struct MemoryCache::Blocks {
  struct Block {
    Buffer memory;
    size_t bytes;
  };

  // The smallest that holds the bytes without wasting as many again. Among equals, the one that is likeliest
  // to be in the processor's cache still.
  Block take(size_t bytes) {
    const std::scoped_lock lock(mutex);
    const auto waste = [&](const Block& block) {
      return block.bytes < bytes ? SIZE_MAX : block.bytes - bytes;
    };
    const auto best = std::ranges::min_element(idle, {}, waste);
    Block block{.bytes = bytes};
    if (best != idle.end() && waste(*best) < bytes) {
      block = std::move(*best);
      idle.erase(best);
      idle_bytes -= block.bytes;
    } else {
      const size_t most = std::max(most_used, used + bytes) / 2 * 3;
      for (; !idle.empty() && idle_bytes + used + bytes > most; idle.pop_back())
        idle_bytes -= idle.back().bytes;
      block.memory = cpu::allocate_pages(bytes);
    }
    used += block.bytes;
    most_used = std::max(most_used, used);
    return block;
  }

  void give_back(Block block) {
    const std::scoped_lock lock(mutex);
    used -= block.bytes;
    idle_bytes += block.bytes;
    idle.push_front(std::move(block));
  }

  std::mutex mutex;
  std::list<Block> idle;  // the latest first
  size_t idle_bytes = 0;
  size_t used = 0;
  size_t most_used = 0;
};

MemoryCache::MemoryCache() : blocks_(std::make_shared<Blocks>()) {}

Buffer MemoryCache::allocate(size_t bytes) {
  if (bytes < kLeastCachedBytes) return cpu::allocate_pages(bytes);
  Blocks::Block block = blocks_->take(bytes);
  void* memory = block.memory.get();
  return {memory, [blocks = blocks_, block = std::move(block)](void* /*memory*/) mutable {
            blocks->give_back(std::move(block));
          }};
}

size_t MemoryCache::idle_bytes() const {
  const std::scoped_lock lock(blocks_->mutex);
  return blocks_->idle_bytes;
}

void MemoryCache::clear() {
  const std::scoped_lock lock(blocks_->mutex);
  blocks_->idle.clear();
  blocks_->idle_bytes = 0;
  blocks_->most_used = blocks_->used;
}

}  // namespace ag::eager
