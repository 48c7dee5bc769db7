#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "storage/open_file.h"
#include "storage/shape.h"

namespace ag::storage {

// All the values of a stream, in memory or else in a scratch file.
struct DecodedStream {
  std::shared_ptr<const std::byte> values;
  std::shared_ptr<const OpenFile> scratch;
  int64_t offset = 0;
};

// What is remembered of a stream from one opening of its file to the next.
struct StreamRecord {
  std::mutex mutex;
  int times_cached = 0;
  std::optional<DecodedStream> in_scratch;
};

// Keeps the blocks of arrays that were read last, decompressed but in their stored number types. Any thread
// may use it.
class BlockCache {
 public:
  using Values = std::shared_ptr<const std::byte>;

  explicit BlockCache(size_t capacity) : capacity_(capacity) {}

  size_t capacity() const;
  void set_capacity(size_t bytes);

  bool has(const std::string& array, const Shape& origin) const;

  // Has `load` fill the block's `bytes` unless they are there. Threads that want one block load it once.
  Values get(const std::string& array, const Shape& origin, size_t bytes,
             const std::function<void(std::byte*)>& load);

  // Says that each file is done with once it is closed, as in a batch and unlike in training. Call it before
  // any is read.
  void read_files_once() { reads_files_once_ = true; }
  bool reads_files_once() const { return reads_files_once_; }

  // Memory that counts against the capacity until it is released, which must be while the cache exists. Null
  // if there is not that much.
  std::shared_ptr<std::byte> borrow(size_t bytes);

  // Both last as long as the cache.
  std::shared_ptr<StreamRecord> record_of(const std::string& array);
  std::shared_ptr<OpenFile> scratch();

 private:
  using Key = std::pair<std::string, Shape>;

  struct Entry {
    Key key;
    size_t bytes;
    std::mutex loading;
    bool is_loaded = false;
    std::unique_ptr<std::byte[]> values;
  };

  size_t room() const { return capacity_ - std::min(capacity_, borrowed_); }
  std::unique_ptr<std::byte[]> recycle(size_t bytes);
  void shrink_to(size_t bytes);
  void hand_back();

  mutable std::mutex mutex_;
  size_t capacity_;
  size_t borrowed_ = 0;
  bool reads_files_once_ = false;
  std::map<std::string, std::shared_ptr<StreamRecord>> streams_;
  std::shared_ptr<OpenFile> scratch_;
  size_t held_ = 0;
  size_t dropped_ = 0;                        // since memory was last handed back
  std::list<std::shared_ptr<Entry>> by_use_;  // the latest first
  std::map<Key, std::list<std::shared_ptr<Entry>>::iterator> places_;
};

}  // namespace ag::storage
