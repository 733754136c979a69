#!/usr/bin/env bash
# Shared by the scripts/fuzz* commands, which source it from the root of the tree.

source scripts/common.sh

bin=build/asan/fuzz/bin
export ASAN_SYMBOLIZER_PATH=${ASAN_SYMBOLIZER_PATH:-$(command -v llvm-symbolizer-22 || true)}
export UBSAN_OPTIONS=print_stacktrace=1
hang_seconds=25

need_number() { [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "$1 takes a number from 1, not '${2:-}'"; }

milliseconds() { date +%s%3N; }

all_targets() { basename -s .cc fuzz/targets/*.cc; }

# Fills the array `targets` from names and patterns such as 'instr_*'. None means all.
choose_targets() {
  local pattern target before
  targets=()
  for pattern in "${@:-*}"; do
    before=${#targets[@]}
    for target in $(all_targets); do
      # shellcheck disable=SC2053 # It is a pattern.
      [[ $target != $pattern ]] || targets+=("$target")
    done
    ((${#targets[@]} > before)) || die "no target or option '$pattern': try --help or --list"
  done
}

# Runs a command in the background, once fewer than $jobs are running. `finish` waits for them all.
# Either fails if one of the commands did.
running=0
spawn() {
  ((running < ${jobs:-1})) || finish $((${jobs:-1} - 1))
  "$@" &
  running=$((running + 1))
}
finish() {
  for (( ; running > ${1:-0}; running--)); do
    wait -n || { wait && exit 2; }
  done
}

# configure PRESET [CMAKE_OPTION...]
configure() {
  scripts/setup build fuzz >&2
  quietly cmake --preset "$@"
}

# build PRESET PROGRAM...: does nothing if $PROFVET_PREBUILT says that another machine has done it.
build() {
  [[ ! ${PROFVET_PREBUILT:-} ]] || return 0
  [[ -f build/$1/build.ninja ]] || configure "$1"
  quietly cmake --build "build/$1" -j "$(nproc)" --target "${@:2}"
}

# target_field TARGET 2|3: the largest input, or the sources that it covers.
target_field() { "$bin/profvet-fuzz" list | awk -v t="$1" -v f="$2" '$1 == t { print $f }'; }

# prepare TARGET FOLDER SEED: writes FOLDER/seeds and FOLDER/dictionary.
prepare() {
  rm -rf "$2/seeds"
  mkdir -p "$2"/{seeds,corpus,failures}
  "$bin/profvet-fuzz" generate "$1" "$2/seeds" --generated 32 --seed "$3"
  if ${stored_seeds:-true} && [[ -d corpus/fuzz/$1 ]]; then cp -r "corpus/fuzz/$1/." "$2/seeds"; fi
  { "$bin/profvet-fuzz" dictionary "$1" && printf '%s\n' '"\xff\xff\xff\xff"'; } >"$2/dictionary"
}

# cause_in FILE: why the run that printed FILE failed, in words that are the same for one bug.
cause_in() {
  local cause
  cause=$(sed -n 's/^PROPERTY VIOLATED: //p' "$1" | head -n 1)
  [[ $cause ]] || cause=$(grep -am 1 'Assertion .* failed' "$1" | sed 's/.*Assertion/assertion/') || true
  [[ $cause ]] || cause=$(sed -n 's/^SUMMARY: //p' "$1" | head -n 1 | cut -c-200 |
    sed -E 's/[0-9]+ byte.*leaked.*/leak/; s/ [^ ]*\/(lib|fuzz)\// \1\//; s/ in .*//; s/ +$//')
  echo "${cause:-a crash without a report}"
}

# The engines: run_ENGINE TARGET FOLDER SECONDS SEED [RUNS]. Each grows FOLDER/corpus, leaves
# failing inputs in FOLDER/failures and its output in FOLDER/log, and prints how many runs it made.

# With the tens of thousands of features that a target here reaches, the entropic schedule can take
# longer than the target, for the same coverage in as many runs.
run_libfuzzer() {
  local status=0
  PROFVET_FUZZ_TARGET=$1 "$bin/profvet-libfuzzer" -max_total_time="$3" -seed="$4" \
    -max_len="$(target_field "$1" 2)" -dict="$2/dictionary" -timeout=$hang_seconds \
    -artifact_prefix="$2/failures/" -report_slow_units=$hang_seconds -print_final_stats=1 \
    -print_funcs=0 -runs="${5:--1}" -reload=0 -entropic=0 "$2/corpus" "$2/seeds" >"$2/log" 2>&1 ||
    status=$?
  ((status == 0)) || [[ $(ls "$2/failures") ]] || die "libFuzzer failed on $1: see $2/log"
  awk '/^stat::number_of_executed_units/ { runs = $2 } END { print runs + 0 }' "$2/log"
}

run_afl() {
  local found=$2/afl/default file
  rm -rf "$2/afl"
  cp -r "$2/corpus/." "$2/seeds"
  find "$2/seeds" -type f -empty -delete
  # AFL++ would set a failing seed aside in silence.
  if ! "$bin/profvet-fuzz" replay "$1" "$2/seeds" >"$2/log" 2>&1; then
    file=$(sed -n 's/^Running //p' "$2/log" | tail -n 1)
    cp "$file" "$2/failures/" || die "cannot replay the seeds of $1: see $2/log"
    echo 0
    return
  fi
  PROFVET_FUZZ_TARGET=$1 PROFVET_FUZZ_DRIVER=$bin/profvet-fuzz \
    AFL_CUSTOM_MUTATOR_LIBRARY=$bin/profvet-afl-mutator.so AFL_MAP_SIZE=65536 AFL_NO_UI=1 \
    AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_FAST_CAL=1 \
    AFL_NO_STARTUP_CALIBRATION=1 AFL_DISABLE_TRIM=1 AFL_FORKSRV_INIT_TMOUT=60000 \
    afl-fuzz -i "$2/seeds" -o "$2/afl" -V "$3" ${5:+-E "$5"} -s "$4" -G "$(target_field "$1" 2)" \
    -x "$2/dictionary" -t $((hang_seconds * 1000)) -- "$bin/profvet-afl" >"$2/log" 2>&1 ||
    die "AFL++ failed on $1: see $2/log"
  for file in "$found"/{crashes,hangs}/id*; do
    [[ ! -f $file ]] || cp "$file" "$2/failures/afl-$(sha1sum <"$file" | cut -c-40)"
  done
  find "$found/queue" -maxdepth 1 -type f ! -name '*orig:*' -exec sha1sum {} + |
    while read -r sum file; do cp "$file" "$2/corpus/$sum"; done
  awk '$1 == "execs_done" { print $3 }' "$found/fuzzer_stats"
}
