#!/usr/bin/env bash
# Builds the targets for ClusterFuzzLite and OSS-Fuzz, which set $CC, $CXX, $CFLAGS, $CXXFLAGS,
# $LIB_FUZZING_ENGINE, $WORK and $OUT, and start this in the root of the tree.
set -euo pipefail

# The system's Abseil is built against libstdc++.
flags=${CXXFLAGS//-stdlib=libc++/}
# The programs run in another image, so they take their libraries with them.
# shellcheck disable=SC2016 # $ORIGIN is for the loader.
cmake -S . -B "$WORK/build" -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="$flags" \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DPROFVET_FUZZ=ENGINES \
  -DPROFVET_FUZZ_ORACLE=OFF -DPROFVET_LIBFUZZER="$LIB_FUZZING_ENGINE" \
  -DCMAKE_EXE_LINKER_FLAGS='-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib'
cmake --build "$WORK/build" --target profvet-fuzz profvet-libfuzzer
bin=$WORK/build/fuzz/bin
mkdir -p "$OUT/lib"
ldd "$bin/profvet-libfuzzer" | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|resolv)\.so/ { print $3 }' |
  xargs cp -t "$OUT/lib"

# One program holds every target, and chooses by its own name.
"$bin/profvet-fuzz" list | while read -r target largest_input _; do
  # That image has none of LLVM's programs, and its container forbids user namespaces.
  if grep -qE 'harness/(llvm_tool|namespaces)\.h|errata/profdata\.h' "fuzz/targets/$target.cc"; then continue; fi
  ln -f "$bin/profvet-libfuzzer" "$OUT/$target" 2>/dev/null || cp "$bin/profvet-libfuzzer" "$OUT/$target"
  printf '[libfuzzer]\nmax_len = %s\n' "$largest_input" >"$OUT/$target.options"
  "$bin/profvet-fuzz" dictionary "$target" >"$OUT/$target.dict"
  [[ -s $OUT/$target.dict ]] || rm "$OUT/$target.dict"
  seeds=$WORK/seeds/$target
  mkdir -p "$seeds"
  "$bin/profvet-fuzz" generate "$target" "$seeds" --generated 32
  for stored in corpus/{fuzz,regressions}/"$target"; do
    [[ ! -d $stored ]] || cp -r "$stored/." "$seeds"
  done
  zip -qjr "$OUT/${target}_seed_corpus.zip" "$seeds"
done
