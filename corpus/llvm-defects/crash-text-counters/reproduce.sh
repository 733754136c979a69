#!/bin/bash
cd "$(dirname "$0")" || exit
ulimit -v 2097152
llvm-profdata-22 merge -o /dev/null 1.proftext
