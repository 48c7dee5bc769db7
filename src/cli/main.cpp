#include <cstdio>

#include "base/error.h"
#include "cli/commands.h"
#include "engine/interrupt.h"
#include "report/progress.h"

int main(int argc, char** argv) {
  using namespace ag;
  const auto fail = [](const std::string& cause, int status) {
    note("anisogrid: " + cause);
    return status;
  };
  try {
    cli::dispatch(argc, argv, "anisogrid " AG_VERSION, [](cli::Command& program) {
      for (const auto add : {cli::add_train, cli::add_evaluate, cli::add_predict, cli::add_inspect,
                             cli::add_bench, cli::add_generate, cli::add_selftest}) {
        add(program);
      }
    });
    return std::fflush(stdout) == 0 ? 0 : fail("cannot write to standard output", 1);
  } catch (const InputError& error) {
    return fail(error.what(), 2);
  } catch (const Interrupted& stop) {
    return fail(stop.what(), 128 + stop.signal);
  } catch (const std::bad_alloc&) {
    return fail("out of memory", 1);
  } catch (const std::exception& error) {
    return fail(error.what(), 1);
  }
}
