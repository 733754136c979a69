#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-profdata-22 merge -j=1 --text -o - --weighted-input=1,a --weighted-input=7,b
