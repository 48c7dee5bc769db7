#pragma once

#include <tuple>

#include "cluster/communicator.h"

namespace ag::cluster {

// Thrown on the ranks that have not failed themselves.
struct OtherRankFailed {};

struct Outcome {
  static auto fields(auto& self) { return std::tie(self.status, self.message); }

  int status = 0;
  std::string message;
};

// This process's part in an MPI job. Without a launcher, the job has one rank.
//
// An error on one rank never leaves the others waiting. Before each exchange, the ranks ask one another
// whether any has failed. A failed rank is by then in leave(), where it answers yes, and the others throw
// OtherRankFailed.
class Job final : public anisogrid::Communicator {
 public:
  // Joins the job if a launcher started this process. All ranks must have the same words.
  void join(std::span<char* const> words);

  // Returns the status of the first rank that failed, after rank 0 has reported its message.
  int leave(const Outcome& own, const std::function<void(const std::string&)>& report);

  int rank() const override { return world_ ? world_->rank() : 0; }
  int size() const override { return world_ ? world_->size() : 1; }

  void sum(std::span<float> values) override;
  std::vector<std::string> all_gather(const std::string& bytes) override;
  void gather(const std::string& bytes, const std::function<void(std::string_view)>& take) override;

 private:
  World& healthy_world();

  std::unique_ptr<World> world_;
  bool has_failed_ = false;  // some rank has failed, and all ranks know it
};

}  // namespace ag::cluster
