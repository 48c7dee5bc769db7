#include "compile/workspace.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace ag {
namespace {

// The times at which a block is in use.
class Bookings {
 public:
  bool is_free(const Lifetime& array) const {
    // In training most blocks hold one tensor for most of the plan, which saves the search.
    if (longest_ && longest_->first <= array.last && array.first <= longest_->last) return false;
    const auto next = first_not_before(array);
    return next == in_order_.end() || next->first > array.last;
  }

  void book(const Lifetime& array) {
    in_order_.insert(first_not_before(array), array);
    if (!longest_ || array.last - array.first > longest_->last - longest_->first) longest_ = array;
  }

 private:
  std::vector<Lifetime>::const_iterator first_not_before(const Lifetime& array) const {
    return std::ranges::lower_bound(in_order_, array.first, {}, &Lifetime::last);
  }

  std::vector<Lifetime> in_order_;
  std::optional<Lifetime> longest_;
};

struct Arrangement {
  size_t total_bytes() const { return std::reduce(block_bytes.begin(), block_bytes.end()); }

  std::vector<size_t> block_bytes;
  std::vector<size_t> block_of;  // each array
};

// Takes the arrays in the order of `key`, and puts each in the smallest free block that holds it. Failing
// that, the largest free block grows, unless it has been allocated already. Failing that, there is a new
// block.
template <class Key>
Arrangement arrange(std::span<const Lifetime> arrays, const std::vector<size_t>& allocated, const Key& key) {
  std::vector<size_t> order(arrays.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return key(arrays[i]); });

  std::vector<size_t> bytes = allocated;
  std::vector<size_t> block_of(arrays.size());
  std::vector<Bookings> bookings(bytes.size());
  for (const size_t i : order) {
    const Lifetime& array = arrays[i];
    std::optional<size_t> fitting;
    std::optional<size_t> growing;
    for (size_t block = 0; block < bytes.size(); ++block) {
      if (!bookings[block].is_free(array)) continue;
      if (bytes[block] >= array.bytes) {
        if (!fitting || bytes[block] < bytes[*fitting]) fitting = block;
        if (bytes[block] == array.bytes) break;
      } else if (block >= allocated.size() && (!growing || bytes[block] > bytes[*growing])) {
        growing = block;
      }
    }
    const size_t block = block_of[i] = fitting.value_or(growing.value_or(bytes.size()));
    if (block == bytes.size()) {
      bytes.emplace_back();
      bookings.emplace_back();
    }
    bytes[block] = std::max(bytes[block], array.bytes);
    bookings[block].book(array);
  }
  return {std::move(bytes), std::move(block_of)};
}

}  // namespace

// The best arrangement is hard to find, so the best of three is taken. Largest first is usually near it, but
// earliest or latest first wins on some stacks of uneven widths.
std::vector<void*> Workspace::place(std::span<const Lifetime> arrays) {
  const auto largest = [](const Lifetime& array) { return std::pair(SIZE_MAX - array.bytes, array.first); };
  const auto earliest = [](const Lifetime& array) { return std::pair(array.first, SIZE_MAX - array.bytes); };
  const auto latest = [](const Lifetime& array) {
    return std::pair(SIZE_MAX - array.last, SIZE_MAX - array.bytes);
  };
  const std::array tried{arrange(arrays, block_bytes_, largest), arrange(arrays, block_bytes_, earliest),
                         arrange(arrays, block_bytes_, latest)};
  const Arrangement& best = *std::ranges::min_element(tried, {}, &Arrangement::total_bytes);
  while (blocks_.size() < best.block_bytes.size()) {
    const size_t bytes = best.block_bytes[blocks_.size()];
    blocks_.push_back(backend_.allocate(bytes));
    block_bytes_.push_back(bytes);
  }
  std::vector<void*> memory;
  memory.reserve(arrays.size());
  for (const size_t block : best.block_of) memory.push_back(blocks_[block].get());
  return memory;
}

void* Workspace::keep_bytes(size_t bytes) {
  auto* memory = static_cast<std::byte*>(kept_.emplace_back(backend_.allocate(bytes)).get());
  // A piece at a time, so that merely counting a plan's memory takes none.
  constexpr size_t kPiece = size_t{256} << 10U;
  const std::vector<std::byte> zeros(std::min(bytes, kPiece));
  for (size_t done = 0; done < bytes; done += kPiece)
    backend_.upload(memory + done, zeros.data(), std::min(bytes - done, kPiece));
  return memory;
}

}  // namespace ag
