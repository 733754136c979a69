#!/usr/bin/env bash
# The audit gives the same status, verdict, findings, lines to blame and recovered count.
# qemu-user has no ptrace, so these run only in the emulated machines.
# shellcheck disable=SC2154,SC2016 # See harness.sh. A case's scripts are expanded when they run.

echo "== building the audit's programs"
audit='profvet audit --report report --log log --recover recovered --'
# Processes count from 1 in order of birth, as in corpus/scenarios/audit.tsv.
findings='jq -er --slurpfile log log "
  (reduce \$log[].pid as \$pid ([0]; if index(\$pid) then . else . + [\$pid] end)) as \$born |
  [.findings[] | select(.severity != \"note\") | (.pid // 0) as \$pid |
   \"\(.severity):\(.rule):\(\$born | index(\$pid))\"] as \$found | [.verdict] + (\$found | unique) +
  ([.sites[] | \"\(.function):\(.line)\"] | sort) | join(\" \")" report'
recovered='$scenario calls recovered'

while read -r name; do
  # How many increments that race loses differs from run to run.
  [[ $name == threads_race ]] && count=: || count=$recovered
  if [[ $name == @(fork_no_reset|ok_dlopen_dlclose) ]] || is_sampled 4; then
    add_case "audit-$name" "\$scenario build $name -gline-tables-only" \
      "export LLVM_PROFILE_FILE=$("$scenario" field "$name" 3); ! test -e old || ./old; $audit ./$name" \
      "$findings; $count"
  fi
done < <(sed '1d; s/\t.*//' corpus/scenarios/audit.tsv)

if ! $quick; then
  variant=0
  for flags in -static "-no-pie -fno-pic" -s "-O2 -Wl,-z,max-page-size=16384"; do
    add_case "audit-variant-$((variant += 1))" "\$scenario build fork_errors_cancel $flags" \
      "LLVM_PROFILE_FILE=p-%m.profraw $audit ./fork_errors_cancel" "$findings; $recovered"
  done
fi

# Signals at breakpoints, the program's own traps and filters, and each way to start a process.
for processor in x86_64 aarch64; do
  read -ra cc <<<"clang-22 ${target[$processor]} -w -fprofile-instr-generate -fprofile-update=atomic"
  for program in kinds environment; do
    "${cc[@]}" -DSIGNAL_PERIOD=20000 "tests/toolchain/audit/$program.c" -o "$work/$processor/.$program"
  done
done
kinds=(kinds:{vfork,own-trap} environment:{ask-for-tracer,traps-from-thread})
$quick || kinds+=(
  kinds:{spawn,failed-exec,daemon,quick-exit,crash,write-then-die,checkpoints,rotate,own-log,own-file}
  kinds:{thread-forks,threads-fork-and-reset,thread-execs,main-thread-leaves}
  environment:{timer,signals-from-thread,threads-at-one-breakpoint,queue,memfd-exec,forbid-open}
)
for kind in "${kinds[@]}"; do
  add_case "audit-${kind#*:}" : "LLVM_PROFILE_FILE=\$PWD/p-%m.profraw $audit ../.${kind/:/ }" "$findings; $recovered"
done
