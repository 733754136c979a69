#!/usr/bin/env bash
# What the parts of scripts/test-aarch64 share.
#
# A case is a folder with programs, a shell script `run` that uses them, and a script `answer` that
# sums up in one line what they left behind. `run` may run on another processor, `answer` runs here.
# shellcheck disable=SC2154 # scripts/test-aarch64 sets native, foreign, quick and kernels.

export SOURCE=$PWD PROFDATA=llvm-profdata-22
unset LLVM_PROFILE_FILE
ulimit -c 0
export scenario=$SOURCE/corpus/scenarios/run
sysroot=$(realpath build/aarch64-sysroot/root)
work=$(mktemp -d -t profvet-aarch64-XXXXXX)
chmod 755 "$work" # One scenario gives up its user.
compared=0 failures=0
trap '((failures > 0)) || rm -rf "$work"' EXIT

# This machine's profvet, with the other processor's archives where `profvet flags` looks for them.
mkdir -p "$work"/{native/{bin,lib/profvet/aarch64},clang,x86_64,aarch64}
cp "$native" "$work/native/bin/profvet"
cp "${native%/*}"/../lib/profvet/libprofvet_{rt_*,fdr}.a "$work/native/lib/profvet"
cp "$foreign"/lib/profvet/libprofvet_{rt_*,fdr}.a "$work/native/lib/profvet/aarch64"
PATH=$work/native/bin:$PATH

ln -s "$(clang-22 -print-resource-dir)/include" "$sysroot/usr/lib/llvm-22/lib/clang/22/lib" "$work/clang"
ln -s "$sysroot" "$work/sysroot"
declare -A target=(
  [x86_64]="-Qunused-arguments -fuse-ld=lld"
  [aarch64]="-Qunused-arguments -fuse-ld=lld --target=aarch64-linux-gnu --sysroot=$work/sysroot -resource-dir=$work/clang"
)
target[aarch64]+=" -mbranch-protection=standard"

# Runs a program for aarch64 under qemu-user.
emulate() { qemu-aarch64 -cpu cortex-a57 -L "$sysroot" "$@"; }

# expect WHAT WANTED GOT
expect() {
  compared=$((compared + 1))
  [[ $2 && $2 == "$3" ]] && return
  failures=$((failures + 1))
  printf 'FAILED: %s\n  wanted: %s\n  got:    %s\n' "$@"
}

# In the quick form, true for one call in $1.
samples=0
is_sampled() { ! $quick || ((samples++ % $1 == 0)); }

# add_case NAME BUILD RUN ANSWER: for the emulated machines. The three are scripts; BUILD gets $CC
# and $CXX. A failure of RUN is part of the answer, and one of ANSWER fails the test.
add_case() {
  local processor folder
  [[ $1 =~ ${CASES-} ]] || return 0
  for processor in x86_64 aarch64; do
    folder=$work/$processor/$1
    mkdir "$folder"
    (cd "$folder" && export CC="clang-22 ${target[$processor]}" CXX="clang++-22 ${target[$processor]}" &&
      bash -ec "$2") || die "$1 does not build for $processor"
    echo "$3" >"$folder/run"
    echo "$4" >"$folder/answer"
  done
}

# A failed answer names its folder, and so equals no other.
answer_in() {
  (cd "$1" && echo "status $(<status), $(bash -eo pipefail answer 2>&1 || echo "no answer in $1")") | paste -sd ' '
}

# Copies into the root $1 the libraries that the files after it need.
copy_libraries() {
  local root=$1 name
  shift
  for name in $(llvm-readelf-22 --needed-libs "$@" | sed -n 's/^  \(lib.*\.so\..*\)/\1/p' | sort -u); do
    [[ ! -e $root/lib/$name ]] || continue
    cp "$(find "$sysroot"/{,usr/}lib/aarch64-linux-gnu -maxdepth 1 -name "$name" -print -quit)" "$root/lib"
    copy_libraries "$root" "$root/lib/$name"
  done
}

# Runs every case here, and then in a machine with each kernel, which has no disk and no network.
run_in_machines() {
  local root=$work/root kernel flavour page processor folder name image
  local -A wanted
  compgen -G "$work/x86_64/*" >/dev/null || return 0
  sh tests/aarch64/run-cases "$work/x86_64" >/dev/null
  for folder in "$work"/x86_64/*; do wanted[${folder##*/}]=$(answer_in "$folder"); done

  mkdir -p "$root"/{bin,lib,dev,proc,tmp}
  cp "$(find "$sysroot"/{,usr/}bin/busybox -print -quit 2>/dev/null)" "$foreign/bin/profvet" \
    tests/aarch64/run-cases "$root/bin"
  cp "$sysroot"/lib/aarch64-linux-gnu/{ld-linux-aarch64.so.1,lib{c.so.6,m.so.6,gcc_s.so.1}} \
    "$sysroot/usr/lib/aarch64-linux-gnu/libstdc++.so.6" "$root/lib"
  copy_libraries "$root" "$root/bin/profvet"
  cp tests/aarch64/init "$root"
  mv "$work/aarch64" "$root/cases"
  (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initramfs"

  for kernel in "${kernels[@]}"; do
    read -r _ flavour page processor <<<"$kernel"
    image=$(printf '%s\n' "$sysroot"/boot/vmlinuz-*-"$flavour" | sort -V | tail -n 1)
    echo "== ${#wanted[@]} cases under ${image##*/}"
    # Its clock counts instructions. By real time, a busy machine could take longer to deliver one of
    # a timer's signals than the timer takes to send the next.
    qemu-system-aarch64 -M virt -cpu "$processor" -smp 1 -m 1024 -nic none -no-reboot \
      -icount shift=2,sleep=off -display none -monitor none -serial "file:$work/$flavour.console" -kernel "$image" \
      -initrd "$work/initramfs" -append 'console=ttyAMA0 loglevel=0 panic=-1' </dev/null
    cp -a "$root/cases" "$work/$flavour"
    tr -d '\r' <"$work/$flavour.console" | sed -n '/^BEGIN$/,/^END$/{//!p}' | base64 -d |
      gzip -d | cpio --quiet -idu --no-preserve-owner -D "$work/$flavour" ||
      echo "The machine gave no results: see $work/$flavour.console."
    expect "$flavour: page size" "$((page / 1024)) kB" "$(cat "$work/$flavour/page-size")"
    for name in "${!wanted[@]}"; do
      expect "$flavour: $name" "${wanted[$name]}" "$(answer_in "$work/$flavour/$name")"
    done
  done
}

finish() {
  ((failures == 0)) || {
    echo "$failures of $compared comparisons failed. The files are in $work." >&2
    exit 1
  }
  echo "aarch64: all $compared comparisons agree"
}
