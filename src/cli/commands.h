// Each function adds one command to the program.
#pragma once

#include "cli/command.h"

namespace ag::cli {

void add_init(Command& program);
void add_train(Command& program);
void add_sweep(Command& program);
void add_evaluate(Command& program);
void add_predict(Command& program);
void add_export(Command& program);
void add_inspect(Command& program);
void add_explain(Command& program);
void add_bench(Command& program);
void add_generate(Command& program);
void add_selftest(Command& program);

}  // namespace ag::cli
