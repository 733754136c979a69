#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-profdata-22 merge -j=1 --text -o - a b
