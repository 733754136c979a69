#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-xray-22 stack --aggregate-threads 1.xray
