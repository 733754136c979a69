#!/bin/bash
cd "$(dirname "$0")" || exit
ulimit -v 2097152
llvm-profdata-22 merge --sample -o /dev/null 1.prof
