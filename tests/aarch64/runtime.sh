#!/usr/bin/env bash
# Programs with profvet's runtime leave their true counts: under qemu-user with each page size, and
# in the emulated machines.
# shellcheck disable=SC2154,SC2016 # See harness.sh. A case's scripts are expanded when they run.

echo "== runtime under qemu-user"
# What `profvet flags` prints is asked once for each processor, and left where a case can read it.
for processor in x86_64 aarch64; do
  profvet flags runtime --compiler "clang-22 ${target[$processor]}" >"$work/$processor/.runtime"
done
with_runtime='$(<../.runtime)'

# runtime_case SCENARIO [PATTERN]
runtime_case() {
  local name=$1 pattern=${2:-$("$scenario" field "$1" 3)} calls page
  calls=$("$scenario" field "$name" 4)
  add_case "runtime-$name" "\$scenario build $name $with_runtime" \
    "LLVM_PROFILE_FILE=$pattern ./$name" "test \$(\$scenario count) = $calls"
  # qemu-user cannot follow an exec, and its own files would meet a size limit. Nor has it leases.
  [[ $name != @(*exec*|killed_mid_write|no_space|short_write|*pdeathsig*) ]] || return 0
  [[ -d $work/aarch64/runtime-$name ]] || return 0
  for page in 4096 16384 65536; do
    cp -r "$work/aarch64/runtime-$name" "$work/user"
    # A kernel maps the whole of a file's last page, and qemu only as much as this machine would.
    find "$work/user" -type f -perm -100 -exec truncate -s %$page {} +
    expect "$name with pages of $page" "$calls" "$(
      cd "$work/user" && PATTERN=$pattern "$scenario" exec "$name" \
        qemu-aarch64 -cpu cortex-a57 -L "$sysroot" -p $page >output 2>&1 && "$scenario" count
    )"
    rm -r "$work/user"
  done
}

# Newer releases of qemu ignore -p.
for page in 16384 65536; do
  expect "qemu's page size" $page "$(emulate -p $page -E LD_SHOW_AUXV=1 "$sysroot/lib/aarch64-linux-gnu/libc.so.6" |
    awk '$1 == "AT_PAGESZ:" { print $2 }')"
done

# With %c, these are mapped in place. The scenarios named `continuous` ask for relocation.
for name in fork_child_exit fork_errors_cancel exit_immediate exec_self child_sigkill child_abort short_write; do
  if is_sampled 4; then runtime_case $name p-%c%m.profraw; fi
done
for name in fork_no_reset fork_pid_pattern lib_fork_reset write_twice late_destructor chdir_relative \
  pdeathsig_term killed_mid_write no_space continuous_no_relocation continuous_fork_rename \
  $(grep -o '^ok_[a-z0-9_]*' corpus/scenarios/scenarios.tsv); do
  if [[ $name == @(lib_fork_reset|ok_continuous_fork) ]] || is_sampled 7; then runtime_case "$name"; fi
done

add_case runtime-reload '
  echo "void work(void) {}" >lib.c
  $CC -fprofile-instr-generate -shared -fPIC lib.c -o lib.so '"$with_runtime"'
  $CC "$SOURCE/tests/aarch64/reload.c" -o reload' \
  'LLVM_PROFILE_FILE=p-%m.profraw ./reload >loads' \
  'test $(<status) = 0; test $($scenario count) = $(<loads)'

# Value sites and MC/DC bitmaps hold what the stock runtime's do.
add_case runtime-parity '
  flags="-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc -mllvm -enable-value-profiling"
  $CC $flags -mllvm -vp-counters-per-site=40 -c "$SOURCE/tests/toolchain/runtime/programs/parity.c"
  $CC -fprofile-instr-generate -Wl,--build-id=none parity.o -o stock
  $CC -fprofile-instr-generate -Wl,--build-id=none parity.o -o ours '"$with_runtime" \
  'for program in stock ours; do LLVM_PROFILE_FILE=$program-%m.raw ./$program; done' \
  'profvet diff stock-*.raw ours-*.raw >/dev/null; $PROFDATA merge --text ours-*.raw | cksum'
