// With --device=cuda, runs the suite "backend" on the GPU, or reports it as skipped if there is none.
#define DOCTEST_CONFIG_IMPLEMENT
#include "kernels/cuda/cuda_backend.h"
#include "support.h"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  doctest::Context context(argc, argv);
  const std::vector<std::string> words(argv, argv + argc);
  if (std::ranges::find(words, "--device=cuda") != words.end()) {
    if (const ag::cuda::Census census = ag::cuda::find_devices(); census.devices == 0) {
      std::printf("skipped: %s\n", census.why_none.c_str());
      return kSkipped;
    }
    ag::test::tested_device = "cuda";
    context.addFilter("test-suite", "backend");
  }
  return context.run();
}
