#!/usr/bin/env bash
# The commands that read and write files give the same bytes under qemu-user.
# shellcheck disable=SC2154 # See harness.sh.

echo "== file tools under qemu-user"
mkdir "$work/files"
cp -r corpus/{compilers,sample,xray,logs} "$work/files"
cd "$work/files" || exit

# same_bytes STATUS ARGUMENT...: compares the two streams, and the file `out` if there is one.
same_bytes() {
  local wanted=$1 status program sums=()
  shift
  for program in profvet emulated_profvet; do
    status=0
    : >out
    "$program" "$@" >stdout 2>stderr || status=$?
    sums+=("status $status, $(cksum out stdout stderr | xargs)")
  done
  expect "profvet ${*:1:8}" "status $wanted,${sums[0]#*,}" "${sums[1]}"
}
emulated_profvet() { emulate "$foreign/bin/profvet" "$@"; }

read -ra cc <<<"clang-22 ${target[aarch64]} -fprofile-instr-generate"
"${cc[@]}" -fcoverage-mapping -fcoverage-mcdc "$SOURCE/tests/toolchain/runtime/programs/parity.c" -o app
"${cc[@]}" "$SOURCE/tests/aarch64/large_counts.c" -o large
for run in 1 2 3; do
  LLVM_PROFILE_FILE=runs/$run.profraw emulate ./app "${run#1}"
  LLVM_PROFILE_FILE=large-runs/$run.profraw emulate ./large
done
head -c 2000 runs/1.profraw >cut.profraw
quietly profvet merge runs -o app.profdata

same_bytes 0 merge runs -o out
same_bytes 0 merge --text --failure-mode=warn -j 1 large-runs -o out
expect "saturated sums" true "$(grep -qx 18446744073709551613 out && echo true)"
same_bytes 1 check runs cut.profraw compilers/*.profraw
same_bytes 0 cov report app --instr-profile app.profdata --show-mcdc-summary
if ! $quick; then
  same_bytes 0 merge compilers/*-ir.prof* --weighted-input=3,compilers/clang18-ir.profraw -o out
  same_bytes 0 merge --salvage runs cut.profraw -o out
  same_bytes 0 show --all-functions --counts --ic-targets --memop-sizes compilers/clang23-ir.profraw
  same_bytes 0 overlap runs/1.profraw runs/2.profraw
  same_bytes 0 explain runs/1.profraw
  same_bytes 0 cov show app --instr-profile app.profdata --show-mcdc --show-branches=count
  same_bytes 0 cov export app --instr-profile app.profdata
  same_bytes 0 cov export app --instr-profile runs --format=lcov
  same_bytes 0 merge --sample --extbinary sample/contexts.txt sample/contexts-v104.prof -o out
  same_bytes 0 merge --sample --text sample/nested.txt sample/nested-v104.prof -o out
  # Whatever depends on the sign of `char` would show in what is said of damaged files.
  same_bytes 1 check "$SOURCE"/corpus/fuzz/{instr_*_parse,sample_*_parse,xray_parse}/*
  same_bytes 0 xray account xray/killed-v1.ring
  same_bytes 0 xray convert xray/dropped-events.xray
fi
cd "$SOURCE" || exit
