// Tensors from and for other programs. An import collects a chunk in L1, unless it can be read where it lies,
// and passes it through the epilogue.
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/exchange.cpp"
#include <hwy/foreach_target.h>

#include <cstring>

#include "kernels/cpu/bind.h"
#include "kernels/cpu/finish-inl.h"
#include "kernels/cpu/unzip-inl.h"
#include "kernels/math/strided.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kElementsPerTask = 16384;

// Rounds to bf16 without the instruction for that, which most processors lack.
template <bool kStreaming, class T>
struct ImportIo : ElementIo<kStreaming, T> {
  AG_INLINE void store(const Tensor& tensor, int64_t index, Real value) const {
    if constexpr (std::is_same_v<T, float>) {
      ElementIo<kStreaming, T>::store(tensor, index, value);
    } else {
      const Bits whole = hn::BitCast(Words(), select(is_nan(value), NAN, value).raw);
      const Bits rounded = (whole + 0x7FFFU + ((whole >> 16) & 1U)) >> 16;
      const hn::Rebind<uint16_t, Floats> halves;
      uint16_t* place = static_cast<uint16_t*>(tensor.data) + index;
      // No streaming store is narrower than 16 bytes.
      if constexpr (kStreaming && kLanes >= 8) {
        hn::Stream(hn::TruncateTo(halves, rounded.raw), halves, place);
      } else {
        hn::Store(hn::TruncateTo(halves, rounded.raw), halves, place);
      }
    }
  }
};

template <bool kStreaming, class T, class Source>
HWY_NOINLINE void finish_chunk(const BackwardEpilogue epilogue, const Source* values, int64_t first) {
  const int pitch = epilogue.gated.pitch;
  for (int i = 0; i < kChunk * pitch; i += kLanes) {
    finish(epilogue, first * pitch + i, load_floats(Floats(), values + i), ImportIo<kStreaming, T>());
  }
}

// Takes kLanes voxels from a plane for each channel, kWidth channels at a time.
template <int kWidth, class Source>
HWY_NOINLINE void interleave(const StridedArray& array, const Source* from, int pitch, float* to) {
  const int stride = std::max(pitch, kLanes);
  for (int first = 0; first < array.channels; first += kWidth) {
    Vector vectors[kWidth];
#pragma GCC unroll 16
    for (int i = 0; i < kWidth; ++i) {
      const Source* plane = from + std::min(first + i, array.channels - 1) * array.channel_stride;
      // The planes make more streams than the processor follows by itself.
      hwy::Prefetch(plane + 2 * kChunk);
      vectors[i] = first + i < array.channels ? load_floats(Floats(), plane) : hn::Zero(Floats());
    }
    unzip(vectors, std::countr_zero(static_cast<unsigned>(kLanes)));
#pragma GCC unroll 16
    for (int i = 0; i < kWidth; ++i) hn::StoreU(vectors[i], Floats(), to + first + i * stride);
  }
}

// Of voxels that lie equally far apart.
template <class Source>
AG_INLINE void copy_run(const StridedArray& array, const Source* from, int voxels, int pitch, float* to) {
  const int64_t step = array.strides[2];
  const int64_t channel_step = array.channel_stride;
  const int channels = array.channels;
  for (; step == 1 && voxels >= kLanes; voxels -= kLanes, from += kLanes, to += kLanes * pitch) {
    with_power_of_two<kLanes>(pitch, [&](auto width) HWY_ATTR { interleave<width>(array, from, pitch, to); });
  }
  if (channel_step == 1 && channels >= kLanes) {
    for (int v = 0; v < voxels; ++v, from += step, to += pitch) {
      for (int c = 0; c < channels; c += kLanes) {
        const int last = std::min(c, channels - kLanes);
        hn::StoreU(load_floats(Floats(), from + last), Floats(), to + last);
      }
    }
    return;
  }
  for (int c = 0; voxels > 0 && c < channels; ++c, from += channel_step) {
#pragma GCC unroll 4
    for (int v = 0; v < voxels; ++v) to[v * pitch + c] = static_cast<float>(from[v * step]);
  }
}

// The voxels of a row, a plane or a sample: the largest of those in which they lie equally far apart.
int even_run(const StridedArray& array, const Grid& grid) {
  int voxels = grid.extent[2];
  for (int axis = 1; axis >= 0 && array.strides[axis] == voxels * array.strides[2]; --axis)
    voxels *= grid.length(axis);
  return voxels;
}

// The padding channels must be zero already.
template <class Source>
void collect_chunk(const Import& op, const Source* source, int64_t first, float* values) {
  const Grid& grid = *op.grid;
  const int pitch = op.epilogue.gated.pitch;
  const auto count = static_cast<int>(std::min<int64_t>(kChunk, grid.voxels() - first));
  const int longest = even_run(op.source, grid);
  for (int v = 0; v < count;) {
    const Extent position = math::position_of(grid.extent, first + v);
    const int run = std::min(count - v, longest - static_cast<int>(first + v) % longest);
    copy_run(op.source, source + math::offset_in(op.source, grid, position), run, pitch, values + v * pitch);
    v += run;
  }
  for (int v = 0; op.mask && v < count; ++v) {
    if (op.mask[first + v] == 0) std::fill_n(values + v * pitch, pitch, 0.0F);
  }
  std::fill(values + count * pitch, values + kChunk * pitch, 0.0F);
}

template <bool kStreaming, class T, class Source>
void import_range(const Import& op, const Source* source, Range voxels, float* values) {
  const int pitch = op.epilogue.gated.pitch;
  const bool is_dense = op.source.channels == pitch && math::has_tensor_strides(op.source, *op.grid);
  std::fill_n(values, kChunk * pitch, 0.0F);
  for (int64_t first = voxels.begin; first < voxels.end; first += kChunk) {
    const bool is_full =
        first + kChunk <= op.grid->voxels() && !(op.mask && std::memchr(op.mask + first, 0, kChunk));
    if (is_dense && is_full) {
      finish_chunk<kStreaming, T>(op.epilogue, source + first * pitch, first);
    } else {
      collect_chunk(op, source, first, values);
      finish_chunk<kStreaming, T>(op.epilogue, values, first);
    }
  }
  if (kStreaming) hwy::FlushStream();
}

template <class T, class Source>
void import_as(const Import& op, const Team& team) {
  const auto range =
      streams(*op.grid, op.epilogue.gated) ? import_range<true, T, Source> : import_range<false, T, Source>;
  const int64_t chunks = op.grid->padded_voxels() / kChunk;
  const int64_t tasks =
      std::min(chunks, task_count(chunks * kChunk * op.epilogue.gated.pitch, kElementsPerTask));
  team.run(tasks, [&](int64_t task, float* scratch) {
    const Range part = part_of(chunks, tasks, task);
    range(op, static_cast<const Source*>(op.source.data), {part.begin * kChunk, part.end * kChunk}, scratch);
  });
}

void run_exchange(const Import& op, const Team& team) {
  with_elements(op.epilogue.gated, [&]<class T>(T* /*values*/) {
    op.source.element == Element::fp32 ? import_as<T, float>(op, team) : import_as<T, Bfloat>(op, team);
  });
}

void run_exchange(const Blank& op, const Team& team) {
  const auto clear = [&](int64_t begin, int64_t end) {
    const size_t bytes = op.tensor.voxel_bytes();
    std::memset(static_cast<char*>(op.tensor.data) + begin * bytes, 0, (end - begin) * bytes);
  };
  const int64_t voxels = op.grid->voxels();
  clear(voxels, op.grid->padded_voxels());
  if (!op.mask) return;
  const int64_t tasks = task_count(voxels, kElementsPerTask);
  team.run(tasks, [&](int64_t task, float* /*scratch*/) {
    const Range part = part_of(voxels, tasks, task);
    const uint8_t* end = op.mask + part.end;
    for (const uint8_t* next = op.mask + part.begin; next != end;) {
      const uint8_t* outside = std::find(next, end, 0);
      next = std::find_if(outside, end, [](uint8_t exists) { return exists != 0; });
      clear(outside - op.mask, next - op.mask);
    }
  });
}

Program bind_exchange(const ExchangeOperation& operation, Team& team) {
  if (const auto* op = std::get_if<Import>(&operation))
    team.reserve(0, size_t{kChunk} * op->epilogue.gated.pitch);
  return std::visit([&](const auto& op) -> Program { return [op, &team] { run_exchange(op, team); }; },
                    operation);
}

}  // namespace
}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ag::cpu {

HWY_EXPORT(bind_exchange);

Program bind(const ExchangeOperation& operation, Team& team) {
  return HWY_DYNAMIC_DISPATCH(bind_exchange)(operation, team);
}

}  // namespace ag::cpu
#endif
