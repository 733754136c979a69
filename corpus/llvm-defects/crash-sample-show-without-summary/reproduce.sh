#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-profdata-22 show --sample --detailed-summary 1.prof
