// The threads of one block, as fibres.
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <cstring>
#include <deque>

namespace ag::cuda {
alignas(128) unsigned char dynamic_shared[standin::kMostSharedBytes];
}

namespace standin {
namespace {

namespace context = boost::context;

constexpr unsigned kMostThreads = 1024;
constexpr size_t kStackBytes = size_t{256} << 10U;

// ASan has to be told which stack is in use.
struct Stack {
  const void* bottom = nullptr;
  size_t bytes = 0;
};

// `returned_from` learns the stack that switches back, which differs from one host thread to the next.
void switch_to(context::fiber& other, [[maybe_unused]] const Stack& stack,
               [[maybe_unused]] Stack& returned_from) {
#ifdef __SANITIZE_ADDRESS__
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, stack.bottom, stack.bytes);
  other = std::move(other).resume();
  __sanitizer_finish_switch_fiber(fake_stack, &returned_from.bottom, &returned_from.bytes);
#else
  other = std::move(other).resume();
#endif
}

enum class State { ready, at_barrier, at_exchange, done };

class Block {
 public:
  void run(unsigned threads, const std::function<void()>& body) {
    body_ = &body;
    while (threads_.size() < threads) add_thread();
    live_ = threads;
    for (unsigned i = 0; i < threads; ++i) states_[i] = State::ready;
    while (live_ > 0) {
      // Going back to the start after each exchange lets one warp get as far ahead as it can.
      for (unsigned turn = 0; turn < threads;) {
        const unsigned index = settings().order == Order::forward ? turn : threads - 1 - turn;
        released_ = 0;
        if (states_[index] == State::ready) resume(index);
        turn = released_ > 0 ? turn - turn % released_ : turn + 1;
      }
      const auto waiting =
          static_cast<unsigned>(std::count(states_.begin(), states_.begin() + threads, State::at_barrier));
      require(waiting == 0 ? live_ == 0 : waiting == threads,
              "a barrier or shuffle that not all of its threads reach");
      std::replace(states_.begin(), states_.begin() + threads, State::at_barrier, State::ready);
      barrier_line_ = 0;
    }
  }

  void barrier(int line) {
    require(barrier_line_ == 0 || barrier_line_ == line, "threads waiting at different barriers");
    barrier_line_ = line;
    wait(State::at_barrier);
  }

  const double* exchange(double value, unsigned threads) {
    const unsigned first = threadIdx.x / threads * threads;
    given_[threadIdx.x] = value;
    if (++arrived_[first] == threads) {
      arrived_[first] = 0;
      std::copy_n(&given_[first], threads, &taken_[first]);
      std::fill_n(&states_[first], threads, State::ready);
      released_ = threads;
      wait(State::ready);
    } else {
      wait(State::at_exchange);
    }
    return &taken_[first];
  }

 private:
  struct Thread {
    context::fiber fibre;
    context::fiber scheduler;
    Stack stack;
  };

  // A fibre serves one thread after another, and never ends.
  void add_thread() {
    Thread& thread = threads_.emplace_back();
    context::fixedsize_stack allocator(kStackBytes);
    const context::stack_context stack = allocator.allocate();
    thread.stack = {static_cast<char*>(stack.sp) - stack.size, stack.size};
    const auto serve = [this, &thread](context::fiber&& scheduler) -> context::fiber {
#ifdef __SANITIZE_ADDRESS__
      __sanitizer_finish_switch_fiber(nullptr, &scheduler_stack_.bottom, &scheduler_stack_.bytes);
#endif
      thread.scheduler = std::move(scheduler);
      while (true) {
        (*body_)();
        --live_;
        wait(State::done);
      }
    };
    thread.fibre = context::fiber(std::allocator_arg, context::preallocated(stack.sp, stack.size, stack),
                                  allocator, serve);
  }

  void resume(unsigned index) {
    threadIdx.x = index;
    switch_to(threads_[index].fibre, threads_[index].stack, threads_[index].stack);
  }

  void wait(State state) {
    states_[threadIdx.x] = state;
    switch_to(threads_[threadIdx.x].scheduler, scheduler_stack_, scheduler_stack_);
  }

  std::deque<Thread> threads_;
  std::array<State, kMostThreads> states_{};
  std::array<double, kMostThreads> given_{};
  std::array<double, kMostThreads> taken_{};
  std::array<unsigned, kMostThreads> arrived_{};
  const std::function<void()>* body_ = nullptr;
  Stack scheduler_stack_;
  unsigned live_ = 0;
  unsigned released_ = 0;  // the size of the group whose exchange has just completed
  int barrier_line_ = 0;
};

// Never destroyed, since that would unwind the fibres.
Block& block() {
  static auto* const only = new Block;
  return *only;
}

}  // namespace

void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "CUDA stand-in: %s\n", otherwise);
  std::abort();
}

void block_barrier(const char* file, int line) {
  const std::string& removed = settings().removed_barrier;
  if (threadIdx.x == 0 || !removed.empty()) {
    const std::string site = std::string(std::strrchr(file, '/') + 1) + ":" + std::to_string(line);
    if (site == removed) return;
    record().barriers.insert(site);
  }
  block().barrier(line);
}

const double* exchange(double value, unsigned threads) {
  return block().exchange(settings().faulty ? value / 2 : value, threads);
}

void run_block(unsigned threads, size_t shared_bytes, const std::function<void()>& thread) {
  using ag::cuda::dynamic_shared;
  static size_t open_bytes = kMostSharedBytes;
  if (shared_bytes != open_bytes) {
    ASAN_POISON_MEMORY_REGION(dynamic_shared, open_bytes);
    ASAN_UNPOISON_MEMORY_REGION(dynamic_shared, shared_bytes);
    open_bytes = shared_bytes;
  }
  std::memset(dynamic_shared, 0xFF, shared_bytes);
  block().run(threads, thread);
}

}  // namespace standin
