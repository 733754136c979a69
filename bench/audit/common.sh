# shellcheck shell=bash
# Sourced by the audit's and collect's scripts. Builds what they need, sets `workloads`, puts profvet
# on PATH, and changes to a scratch folder. $PROFVET names a build to use instead.

root=$(realpath "$(dirname "$0")/../..")
workloads=$(realpath -m "${1:-$root/build/workloads}")
if [[ -z ${PROFVET:-} ]]; then
  "$root/scripts/setup" build bench
  (cd "$root" && cmake --preset release --log-level=WARNING &&
    cmake --build --preset release --target profvet) >/dev/null
fi
[[ -x $workloads/bin/all ]] || "$root/bench/merge/make-workloads" "$workloads" >&2
PATH=$(dirname "$(realpath "${PROFVET:-$root/build/release/bin/profvet}")"):$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
