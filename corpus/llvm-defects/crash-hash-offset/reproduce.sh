#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-profdata-22 merge -o /dev/null 1.profdata
