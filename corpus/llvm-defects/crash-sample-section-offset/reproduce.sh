#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-profdata-22 merge --sample -o /dev/null 1.prof
