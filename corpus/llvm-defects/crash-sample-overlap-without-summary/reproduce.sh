#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-profdata-22 overlap --sample 1.prof 1.prof
