#!/usr/bin/env bash
# llvm-xray verifies the logger's output, and finds in it what the program says that it did.
# shellcheck disable=SC2154,SC2016 # See harness.sh. A case's scripts are expanded when they run.

echo "== FDR logger under qemu-user"
for processor in x86_64 aarch64; do
  read -ra cxx <<<"clang++-22 ${target[$processor]}"
  read -ra flags <<<"$(profvet flags fdr --compiler "${cxx[*]}")"
  "${cxx[@]}" -O1 -DEVENTS -fxray-instruction-threshold=100000 -fxray-ignore-loops -Iinclude \
    tests/toolchain/fdr/programs/traced.cc "${flags[@]}" -o "$work/$processor/.traced"
done

# These are the flags for aarch64.
"${cxx[@]}" -O1 -fxray-instruction-threshold=100000 -fxray-ignore-loops tests/aarch64/registers.cc \
  "${flags[@]}" -o "$work/registers"
expect "registers across sleds" "all survive" "$(
  XRAY_OPTIONS="xray_mode=profvet-fdr patch_premain=true xray_logfile_base=$work/log." \
    XRAY_FDR_OPTIONS='func_duration_threshold_us=0 buffer_size=512' emulate "$work/registers" 2>&1
)"

verify='for log in xray-log.*; do llvm-xray-22 fdr-dump --verify $log >/dev/null; done
  profvet check --fail-on=warning xray-log.*'
count_kinds='grep -oE "(function|custom|typed)-[a-z-]+" | sort | uniq -c | xargs'
walk='../.traced profvet-fdr "func_duration_threshold_us=0 buffer_size=160 buffer_max=10000" walk 10 >made'
# Not every release of clang has sleds for tail exits on aarch64, so they count as exits.
as_made="$verify
  kinds() { sed s/tail-exit/exit/ | $count_kinds; }
  test \"\$(llvm-xray-22 convert -f yaml xray-log.* | kinds)\" = \"\$(kinds <made)\"; kinds <made"

mkdir "$work/aarch64/user"
(cd "$work/aarch64/user" && eval "emulate $walk" && echo "$as_made" >answer)
expect "a walk under qemu-user" 0 "$(cd "$work/aarch64/user" && bash -eo pipefail answer >&2 >/dev/null && echo 0)"
rm -r "$work/aarch64/user"

# fdr_case NAME CONFIG SCENARIO ANSWER
fdr_case() { add_case "fdr-$1" : "../.traced profvet-fdr 'func_duration_threshold_us=0 $2' $3" "$4"; }
calls='for log in xray-log.*; do profvet xray account --json $log | jq "[.functions[].count] | add"; done | sort -n | xargs'

add_case fdr-walk : "$walk" "$as_made"
fdr_case restarts "buffer_size=512 buffer_max=16" "restarts 9" "$verify"
if ! $quick; then
  fdr_case threads buffer_max=400 "threads 100" "$verify; $calls"
  fdr_case fork file_backed=true fork "$verify; $calls"
  fdr_case crash "" crash "$verify; $calls"
  fdr_case killed "file_backed=true buffer_size=512 buffer_max=16" killed \
    'profvet salvage -o log xray-log.*.ring &>/dev/null; llvm-xray-22 fdr-dump --verify log | grep -c "Argument: data = 4242"'
  # Each nap of 20 ms has the CPU's number, and a time between that and what the kernel's clock says.
  fdr_case clock "" cpus "$verify"'
    profvet xray account --json xray-log.* >account
    jq -e --argjson most "$(cut -d" " -f2 output | sort -n | tail -n 1)" \
      ".ticks_per_second as \$rate | .functions[0] | .min / \$rate > 0.0198 and .max / \$rate * 1e9 < 1.01 * \$most" account
    test "$(profvet xray convert -f yaml xray-log.* | sed -n "s/.*cpu: \([0-9]*\).*function-enter.*/\1/p")" = "$(cut -d" " -f1 output)"'
fi
