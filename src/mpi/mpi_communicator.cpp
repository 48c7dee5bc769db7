// Any failure of MPI itself ends the job, which is its default.
#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "cluster/communicator.h"

namespace ag::cluster {
namespace {

// MPI counts in ints.
constexpr size_t kLongestMessage = size_t{1} << 30U;

template <class T, class Body>
void for_each_stretch(std::span<T> values, const Body& body) {
  for (size_t first = 0; first < values.size(); first += kLongestMessage) {
    body(values.data() + first, static_cast<int>(std::min(kLongestMessage, values.size() - first)));
  }
}

class MpiCommunicator final : public World {
 public:
  MpiCommunicator() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  ~MpiCommunicator() override { MPI_Finalize(); }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  int largest(int value) override {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return value;
  }

  void sum(std::span<float> values) override {
    for_each_stretch(values, [](float* first, int count) {
      MPI_Allreduce(MPI_IN_PLACE, first, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    });
  }

  std::vector<std::string> all_gather(const std::string& bytes) override {
    const std::vector<uint64_t> lengths = lengths_of(bytes);
    std::vector<std::string> all(size_);
    if (*std::max_element(lengths.begin(), lengths.end()) * size_ > kLongestMessage) {
      for (int rank = 0; rank < size_; ++rank) {
        all[rank] = rank == rank_ ? bytes : std::string(lengths[rank], '\0');
        for_each_stretch(std::span(all[rank]), [&](char* first, int count) {
          MPI_Bcast(first, count, MPI_BYTE, rank, MPI_COMM_WORLD);
        });
      }
      return all;
    }
    const std::vector<int> counts(lengths.begin(), lengths.end());
    std::vector<int> starts(size_);
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    std::string joined(starts.back() + counts.back(), '\0');
    MPI_Allgatherv(bytes.data(), counts[rank_], MPI_BYTE, joined.data(), counts.data(), starts.data(),
                   MPI_BYTE, MPI_COMM_WORLD);
    for (int rank = 0; rank < size_; ++rank) all[rank] = joined.substr(starts[rank], counts[rank]);
    return all;
  }

  void gather(const std::string& bytes, const std::function<void(std::string_view)>& take) override {
    const std::vector<uint64_t> lengths = lengths_of(bytes);
    if (rank_ > 0) {
      for_each_stretch(std::span(bytes), [](const char* first, int count) {
        MPI_Send(first, count, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
      });
      return;
    }
    take(bytes);
    for (int rank = 1; rank < size_; ++rank) {
      std::string received(lengths[rank], '\0');
      for_each_stretch(std::span(received), [&](char* first, int count) {
        MPI_Recv(first, count, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      });
      take(received);
    }
  }

 private:
  std::vector<uint64_t> lengths_of(const std::string& bytes) const {
    std::vector<uint64_t> lengths(size_, bytes.size());
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_UINT64_T, lengths.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD);
    return lengths;
  }

  int rank_ = 0;
  int size_ = 1;
};

}  // namespace
}  // namespace ag::cluster

extern "C" ag::cluster::World* anisogrid_open_communicator() { return new ag::cluster::MpiCommunicator; }
