#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/api/backend.h"
#include "kernels/threads/thread_pool.h"

namespace ag::cpu {

// The instruction sets that both this build and this processor have, best first: avx512, avx2, ssse3 or neon.
std::vector<std::string> instruction_sets();

std::unique_ptr<Backend> make_backend(int threads, const std::string& instruction_set,
                                      OpenMpParallel borrowed = nullptr);

}  // namespace ag::cpu
