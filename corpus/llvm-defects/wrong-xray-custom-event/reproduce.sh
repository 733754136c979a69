#!/bin/sh
cd "$(dirname "$0")" || exit
llvm-xray-22 convert --output-format=yaml 1.xray | grep custom-event
