#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-cov-22 export --format=lcov --instr-profile=app.profdata app
