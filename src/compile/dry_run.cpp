#include "compile/dry_run.h"

namespace ag {
namespace {

class CountingBackend final : public Backend {
 public:
  std::string name() const override { return "none"; }
  bool shares_host_memory() const override { return true; }
  bool computes_in(Element /*element*/) const override { return true; }
  size_t available_memory() const override { return 0; }

  // Operations point into the sample, so every buffer has room for one.
  Buffer allocate(size_t bytes) override {
    allocated += bytes;
    return std::make_shared<Sample>();
  }

  Stager make_stager(size_t /*capacity*/) override { return {}; }
  void upload(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void download(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  double time(const std::function<void()>& /*work*/) override { return 0; }
  Program compile(std::span<const Operation> /*operations*/, const Timer& /*timer*/) override { return {}; }

  size_t allocated = 0;
};

size_t count_bytes(const Network& network, Element element, const std::function<void(Runtime&)>& build,
                   std::vector<PlannedOperation>* record) {
  CountingBackend backend;
  Runtime runtime(backend, network, element);
  runtime.record_into(record);
  build(runtime);
  return backend.allocated;
}

}  // namespace

DryRun dry_run(const Network& network, Element element, const std::function<void(Runtime&)>& build) {
  DryRun run;
  run.bytes = count_bytes(network, element, build, &run.operations);
  return run;
}

size_t memory_needed(const Network& network, Element element, const std::function<void(Runtime&)>& build) {
  return count_bytes(network, element, build, nullptr);
}

}  // namespace ag
