// The one loop behind every operation that treats voxels or parameters one by one: see kernels/math/lanes.h.
// Lanes run over positions. Sums are kept in fp32 lanes for a short while, then in fp64 for each task, and
// the tasks are added in order.
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/mapped.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/bind.h"
#include "kernels/cpu/unzip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {
namespace {

// Transposes kLanes voxels of kWidth channels each, from voxel-major to channel-major or back.
template <int kWidth, bool kToChannels>
HWY_NOINLINE void transpose(const float* from, ptrdiff_t from_stride, float* to, ptrdiff_t to_stride) {
  Vector vectors[kWidth];
#pragma GCC unroll 16
  for (int i = 0; i < kWidth; ++i) vectors[i] = hn::Load(Floats(), from + i * from_stride);
  unzip(vectors, std::countr_zero(static_cast<unsigned>(kToChannels ? kWidth : kLanes)));
#pragma GCC unroll 16
  for (int i = 0; i < kWidth; ++i) hn::Store(vectors[i], Floats(), to + i * to_stride);
}

// The channels of kLanes voxels, a vector each.
class Row {
 public:
  AG_INLINE Row(const Tensor& tensor, int64_t voxel, float* scratch)
      : voxels_(tensor.floats() + voxel * tensor.pitch), channels_(scratch), pitch_(tensor.pitch) {
    // The transposes' strided loads would each wait for memory.
    constexpr int kRowsAhead = 2;
    for (int i = 0; i < pitch_ * kLanes; i += kChannelBlock)
      hwy::Prefetch(voxels_ + kRowsAhead * kLanes * pitch_ + i);
    copy<true>();
  }

  AG_INLINE Real get(int channel) const { return hn::Load(Floats(), channels_ + channel * kLanes); }
  AG_INLINE void set(int channel, Real value) {
    hn::Store(value.raw, Floats(), channels_ + channel * kLanes);
  }
  AG_INLINE void commit() { copy<false>(); }

 private:
  template <bool kToChannels>
  AG_INLINE void copy() {
    with_power_of_two<kLanes>(pitch_, [&](auto width) HWY_ATTR {
      const int stride = std::max(pitch_, kLanes);
      for (int first = 0; first < pitch_; first += width) {
        if constexpr (kToChannels) {
          transpose<width, true>(voxels_ + first, stride, channels_ + first * kLanes, kLanes);
        } else {
          transpose<width, false>(channels_ + first * kLanes, kLanes, voxels_ + first, stride);
        }
      }
    });
  }

  float* voxels_;
  float* channels_;
  int pitch_;
};

struct MappedIo {
  float* sums;
  float* rows;
  int row_floats;

  AG_INLINE static Real load(const Tensor& tensor, int64_t index) {
    Real value = 0.0F;
    with_element(tensor.element,
                 [&]<class T>(T /*element*/) HWY_ATTR { value = ElementIo<false, T>().load(tensor, index); });
    return value;
  }

  AG_INLINE static void store(const Tensor& tensor, int64_t index, Real value) {
    with_element(tensor.element,
                 [&]<class T>(T /*element*/) HWY_ATTR { ElementIo<false, T>().store(tensor, index, value); });
  }

  AG_INLINE Row row(const Tensor& tensor, int64_t voxel, int slot) const {
    return {tensor, voxel, rows + slot * row_floats};
  }

  AG_INLINE void add(int sum, Real value) const {
    float* lanes = sums + sum * kLanes;
    hn::Store(hn::Add(hn::Load(Floats(), lanes), value.raw), Floats(), lanes);
  }
};

template <class Op>
int row_floats(const Op& op) {
  if constexpr (requires { op.output; }) return op.output.pitch * kLanes;
  return 0;
}

template <class Op>
void map_range(const Op op, Range range, double* totals, float* scratch) {
  constexpr int64_t kFp32Run = int64_t{32} * kLanes;
  const int sums = math::sum_count(op);
  MappedIo io{scratch, scratch + sums * kLanes, row_floats(op)};
  std::fill_n(totals, sums, 0.0);
  for (int64_t first = range.begin; first < range.end; first += kFp32Run) {
    std::fill_n(io.sums, sums * kLanes, 0.0F);
    for (int64_t i = first; i < std::min(first + kFp32Run, range.end); i += kLanes) apply(op, i, io);
    for (int k = 0; k < sums; ++k) {
      totals[k] += hn::GetLane(hn::SumOfLanes(Floats(), hn::Load(Floats(), io.sums + k * kLanes)));
    }
  }
}

template <class Op>
void run_mapped(const Op& op, const Team& team) {
  const int64_t chunks = math::positions(op) / kChunk;
  const int64_t tasks = task_count(chunks, 64);
  const int sums = math::sum_count(op);
  auto* totals = reinterpret_cast<double*>(team.shared());
  team.run(tasks, [&](int64_t task, float* scratch) HWY_ATTR {
    const Range part = part_of(chunks, tasks, task);
    map_range(op, {part.begin * kChunk, part.end * kChunk}, totals + task * sums, scratch);
  });
  if constexpr (requires { op.sums; }) {
    std::fill_n(op.sums, sums, 0.0);
    for (int64_t i = 0; i < tasks * sums; ++i) op.sums[i % sums] += totals[i];
  }
}

Program bind_mapped(const MappedOperation& operation, Team& team) {
  return std::visit(
      [&](const auto& op) -> Program {
        const auto sums = static_cast<size_t>(math::sum_count(op));
        team.reserve(2 * sums * kMostTasks,
                     sums * kLanes + static_cast<size_t>(math::kRowSlots * row_floats(op)));
        return [op, &team] { run_mapped(op, team); };
      },
      operation);
}

}  // namespace
}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ag::cpu {

HWY_EXPORT(bind_mapped);

Program bind(const MappedOperation& operation, Team& team) {
  return HWY_DYNAMIC_DISPATCH(bind_mapped)(operation, team);
}

}  // namespace ag::cpu
#endif
