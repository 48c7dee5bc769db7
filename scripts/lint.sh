#!/usr/bin/env bash
# Checks the format of all code and lints it. Needs a configured build folder, which scripts/test.sh leaves.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_packages git clang-format-14 clang-tidy-14 shellcheck
need_python build/lint ruff==0.14.0 mypy==1.18.2 numpy==2.3.3

files() { git ls-files -z --cached --others --exclude-standard "$@"; }

files '*.cpp' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format-14 --dry-run --Werror
files '*.sh' .ci/run | xargs -0 shellcheck --external-sources
build/lint/bin/ruff format --check .
build/lint/bin/ruff check .
build/lint/bin/mypy scripts python
build/lint/bin/python scripts/check_includes.py
# The library names no flag in a text, prints nothing, and leaves processes and signals to the command line.
if git grep --untracked -nE '^[^/]*"(([^"]* )?(--[a-z][a-z-]*|-o)[ ",])|\b(std(err|out)|c(err|out|log))\b|\b(f?printf|print|puts|fork|signal|sigaction)\(' \
  -- include kernels src ':!src/cli' ':!src/cluster'; then
  fail "only src/cli may do that; a message names a setting in backquotes"
fi
# clang-tidy cannot parse CUDA's own headers, so it sees the .cu files through their build for the stand-in.
# The CPU kernels are one source for every instruction set, so it reads them for one.
# Its log repeats the command for every file, so only the findings are shown.
if ! run-clang-tidy-14 -quiet -p build -j "$(nproc)" -config="$(cat .clang-tidy)" \
  -extra-arg=-Wno-unknown-warning-option -extra-arg=-DHWY_COMPILE_ONLY_STATIC '\.(cpp|cxx)$' &>build/tidy.log; then
  grep -A3 'error: ' build/tidy.log || true
  echo "clang-tidy failed: see build/tidy.log" >&2
  exit 1
fi
