// The processes of one MPI job. Without a launcher there is one, and every call here is trivial.
//
// A call that involves all ranks first asks whether any has failed. A rank that fails answers that from
// leave(), so the others never wait for it.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/pack.h"

namespace ag::cluster {

// Thrown on the ranks that have not failed themselves.
struct OtherRankFailed {};

struct Outcome {
  static auto fields(auto& self) { return std::tie(self.status, self.message); }

  int status = 0;
  std::string message;
};

// Joins the job if a launcher started this process. All ranks must have the same words.
void join(std::span<char* const> words);

// Returns the status of the first rank that failed, after rank 0 has reported its message.
int leave(const Outcome& own, const std::function<void(const std::string&)>& report);

int rank();
int size();
inline bool leads() { return rank() == 0; }

// Whether an item falls to this rank when they are dealt out in turn.
inline bool is_mine(int64_t item) { return item % size() == rank(); }

// How this rank shares its machine.
struct Seat {
  int local_rank = 0;
  int local_ranks = 1;
  int core_sharers = 1;  // the ranks, itself too, that may run on its cores
};

const Seat& seat();

// While one lives, this rank acts as a job of its own.
class Alone {
 public:
  Alone();
  Alone(const Alone&) = delete;
  Alone& operator=(const Alone&) = delete;
  ~Alone();
};

// The rest involve all ranks.
void wait_for_all();
void sum(std::span<float> values);
std::vector<std::string> all_gather_bytes(const std::string& bytes);

// Rank 0 takes each rank's bytes in turn, so it never holds them all.
void gather(const std::string& bytes, const std::function<void(std::string_view)>& take);

template <class T>
std::vector<T> all_gather(const T& own) {
  std::vector<T> all;
  for (const std::string& bytes : all_gather_bytes(pack(own))) all.push_back(unpack<T>(bytes));
  return all;
}

// Completes a list of which each rank has filled the items that are its own.
template <class T>
void complete(std::vector<T>& items) {
  if (size() == 1) return;
  std::vector<T> own;
  for (size_t i = rank(); i < items.size(); i += size()) own.push_back(std::move(items[i]));
  std::vector<std::vector<T>> all = all_gather(own);
  for (size_t i = 0; i < items.size(); ++i) items[i] = std::move(all[i % all.size()][i / all.size()]);
}

}  // namespace ag::cluster
