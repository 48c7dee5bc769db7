#include "kernels/cpu/team.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace ag::cpu {
namespace {

// Arithmetic on denormals is many times slower, and gradients are full of them late in training.
class FlushDenormals {
 public:
  FlushDenormals() { write(saved_ | kFlushBits); }
  ~FlushDenormals() { write(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#ifdef __x86_64__
  static constexpr uint64_t kFlushBits = 0x8040;
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#else
  static constexpr uint64_t kFlushBits = 1U << 24U;
  static uint64_t read() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void write(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#endif
  uint64_t saved_ = read();
};

}  // namespace

Buffer allocate_pages(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20U;
  constexpr size_t kCacheLinePair = 128;
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLinePair, std::max<size_t>(bytes, 1)) != 0) {
    throw std::bad_alloc();
  }
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, std::free};
}

void Scratch::reserve(size_t floats) {
  if (floats <= floats_) return;
  buffer_ = allocate_pages(floats * sizeof(float));
  floats_ = floats;
}

void Team::reserve(size_t shared_floats, size_t floats_per_thread) {
  shared_.reserve(shared_floats);
  for (Scratch& scratch : own_) scratch.reserve(floats_per_thread);
}

void Team::run_tasks(int64_t tasks, const std::function<void(int64_t, float*)>& body) const {
  pool_.run(tasks, threads(), LoopSchedule::guided, [&](int64_t begin, int64_t end, int thread) {
    const FlushDenormals flush;
    for (int64_t task = begin; task < end; ++task) body(task, own_[static_cast<size_t>(thread)].data());
  });
}

}  // namespace ag::cpu
