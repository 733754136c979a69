#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-profdata-22 merge --sample --text -o - a
