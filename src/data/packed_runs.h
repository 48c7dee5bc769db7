// A tile's labels, compressed, so that those of a whole volume can be kept until its last tile is known.
#pragma once

#include <tuple>

#include "data/runs.h"

namespace ag {

class PackedRuns {
 public:
  static auto fields(auto& self) { return std::tie(self.box_, self.count_, self.plain_bytes_, self.bytes_); }

  PackedRuns() = default;

  // Keeps the parts of the runs that lie in the box.
  PackedRuns(const LabelRuns& runs, const Box& box);

  const Box& box() const { return box_; }
  size_t bytes() const { return sizeof *this + bytes_.size(); }
  LabelRuns runs() const;

  // Writes the runs into the labels of another box, as far as they lie in that.
  void paint(const Box& box, std::span<int16_t> labels) const;

 private:
  Box box_;
  size_t count_ = 0;
  size_t plain_bytes_ = 0;  // before compression
  std::vector<std::byte> bytes_;
};

}  // namespace ag
