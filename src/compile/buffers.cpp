#include "compile/buffers.h"

#include <bit>

#include "kernels/api/arrays.h"

namespace ag {
namespace {

// No memory of a process or a device lies this high, so a placeholder that was missed faults at once.
constexpr uintptr_t kFirstPlaceholder = uintptr_t{1} << 63U;

std::optional<size_t> placeholder_number(const void* pointer) {
  const auto address = std::bit_cast<uintptr_t>(pointer);
  return address >= kFirstPlaceholder ? std::optional(address - kFirstPlaceholder) : std::nullopt;
}

// Absent for a placeholder that nothing names.
std::vector<std::optional<Lifetime>> lifetimes_of(std::span<const size_t> bytes,
                                                  std::span<PlannedOperation> operations,
                                                  std::span<Tensor* const> results) {
  std::vector<std::optional<Lifetime>> lifetimes(bytes.size());
  size_t now = 0;
  const auto use = [&](const void* pointer) {
    const std::optional<size_t> number = placeholder_number(pointer);
    if (!number) return;
    std::optional<Lifetime>& lifetime = lifetimes.at(*number);
    lifetime = {bytes[*number], lifetime ? lifetime->first : now, now};
  };
  for (; now < operations.size(); ++now) for_each_array(operations[now].operation, use);
  for (const Tensor* result : results) use(result->data);
  return lifetimes;
}

// Arrays that follow one another in the same memory, because an operation writes one over the other.
struct Chains {
  std::vector<Lifetime> lifetimes;
  std::vector<std::optional<size_t>> chain_of;  // of each placeholder
};

Chains chain_in_place(std::span<PlannedOperation> operations,
                      const std::vector<std::optional<Lifetime>>& lifetimes) {
  Chains chains{.chain_of = std::vector<std::optional<size_t>>(lifetimes.size())};
  const auto chain_of = [&](size_t array) {
    if (!chains.chain_of[array]) {
      chains.chain_of[array] = chains.lifetimes.size();
      chains.lifetimes.push_back(*lifetimes[array]);
    }
    return *chains.chain_of[array];
  };
  std::vector<bool> overwritten(lifetimes.size());
  for (size_t now = 0; now < operations.size(); ++now) {
    for (const InPlace& choice : in_place_choices(operations[now].operation)) {
      const std::optional<size_t> result = placeholder_number(choice.result);
      const std::optional<size_t> operand = placeholder_number(choice.operand);
      if (!result || !operand || chains.chain_of[*result] || overwritten[*operand]) continue;
      const Lifetime& next = *lifetimes[*result];
      const Lifetime& earlier = *lifetimes[*operand];
      if (earlier.last != now || next.first != now || next.bytes != earlier.bytes) continue;
      const size_t chain = chain_of(*operand);
      chains.chain_of[*result] = chain;
      chains.lifetimes[chain].last = next.last;
      overwritten[*operand] = true;
    }
  }
  for (size_t array = 0; array < lifetimes.size(); ++array) {
    if (lifetimes[array]) chain_of(array);
  }
  return chains;
}

}  // namespace

void* Buffers::placeholder(size_t bytes) {
  bytes_.push_back(bytes);
  return std::bit_cast<void*>(kFirstPlaceholder + bytes_.size() - 1);
}

void Buffers::assign(std::span<PlannedOperation> operations, std::span<Tensor* const> results,
                     Workspace& workspace) const {
  const Chains chains = chain_in_place(operations, lifetimes_of(bytes_, operations, results));
  const std::vector<void*> memory = workspace.place(chains.lifetimes);
  const auto replace = [&]<class T>(T*& pointer) {
    if (const auto number = placeholder_number(pointer))
      pointer = static_cast<T*>(memory[*chains.chain_of[*number]]);
  };
  for (PlannedOperation& planned : operations) for_each_array(planned.operation, replace);
  for (Tensor* result : results) replace(result->data);
}

}  // namespace ag
