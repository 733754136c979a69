#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-profdata-22 merge --keep-vtable-symbols -o /dev/null 1.profdata
