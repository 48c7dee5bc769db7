#include "model/runtime.h"

namespace ag {
namespace {

class CountingBackend final : public Backend {
 public:
  std::string name() const override { return "none"; }
  bool shares_host_memory() const override { return true; }
  bool computes_in(Element /*element*/) const override { return true; }
  size_t available_memory() const override { return 0; }

  // Plans tell buffers apart by address, so each gets a byte.
  Buffer allocate(size_t bytes) override {
    allocated_ += bytes;
    return std::make_shared<std::byte>();
  }

  Stager make_stager(size_t /*capacity*/) override { return {}; }
  void upload(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void download(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  Program compile(std::span<const Operation> /*operations*/) override { return {}; }
  double time(const std::function<void()>& /*work*/) override { return 0; }

  size_t allocated() const { return allocated_; }

 private:
  size_t allocated_ = 0;
};

}  // namespace

Runtime::Runtime(Backend& backend, Network network, Element element)
    : backend_(backend),
      network_(std::move(network)),
      element_(element),
      workspace_(backend),
      weights_(keep_parameters()),
      sample_(workspace_.keep<Sample>(1)) {}

Tensor Runtime::keep_parameters() {
  return {
      .data = workspace_.keep<float>(padded_count(network_.parameter_count())), .channels = 1, .pitch = 1};
}

void Runtime::write(const Tensor& parameters, std::span<const float> values) {
  backend_.upload(parameters.data, values.data(), values.size_bytes());
}

void Runtime::set_sample(Sample sample) {
  sample.grids = network_.grids(sample.grid(), sample.counted);
  backend_.upload(sample_, &sample, sizeof sample);
}

size_t Runtime::memory_needed(const std::function<void(Runtime&)>& build) const {
  CountingBackend counter;
  Runtime trial(counter, network_, element_);
  build(trial);
  return counter.allocated();
}

}  // namespace ag
