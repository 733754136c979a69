#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-profgen-22 --format=text --binary=app --perfscript=perf.txt --output=-
