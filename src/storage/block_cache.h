#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "storage/shape.h"

namespace ag::storage {

// Keeps the blocks of arrays that were read last, decompressed but in their stored number types. Any thread
// may use it.
class BlockCache {
 public:
  using Values = std::shared_ptr<const std::byte>;

  explicit BlockCache(size_t capacity) : capacity_(capacity) {}

  void set_capacity(size_t bytes);

  // Has `load` fill the block's `bytes` unless they are there. Threads that want one block load it once.
  Values get(const std::string& array, const Shape& origin, size_t bytes,
             const std::function<void(std::byte*)>& load);

 private:
  using Key = std::pair<std::string, Shape>;

  struct Entry {
    Key key;
    size_t bytes;
    std::mutex loading;
    bool is_loaded = false;
    std::unique_ptr<std::byte[]> values;
  };

  std::unique_ptr<std::byte[]> recycle(size_t bytes);
  void shrink_to(size_t bytes);
  void hand_back();

  std::mutex mutex_;
  size_t capacity_;
  size_t held_ = 0;
  size_t dropped_ = 0;                        // since memory was last handed back
  std::list<std::shared_ptr<Entry>> by_use_;  // the latest first
  std::map<Key, std::list<std::shared_ptr<Entry>>::iterator> places_;
};

}  // namespace ag::storage
