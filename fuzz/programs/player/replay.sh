#!/bin/sh
# Builds the player, and plays program.txt until a run differs from the truth, which may depend on
# timing. Exits with 1 if one does. The last run stays in run/.
#
#   sh replay.sh LLVM-PROFDATA [WRAPPER...]
profdata=$1 home=$PWD
shift
sh build.sh || exit 2
command -v "$profdata" >/dev/null || { echo "$profdata is missing" && exit 2; }
for try in $(seq "${TRIES:-500}"); do
  cd "$home" && rm -rf run && mkdir -p run/kept && cp program.txt run && cd run || exit 2
  "$@" "$home/stage" "$home" 10 >truth
  grep -q '^writes' truth || exit 2
  : >counts
  find kept -type f -size +0 >files
  { [ ! -s files ] || "$profdata" merge --text -f files -o counts; } && awk -F '\t' '
    function compare(what, kept, least, most) {
      if (kept < least || kept > most) {
        print what ": " kept + 0 " on file, expected " least (most > least ? " to " most : "")
        wrong = 1
      }
    }
    FILENAME == "counts" {
      if (previous == "# Func Hash:") name = before
      if (previous == "# Counter Values:") calls[name] += $0
      if (previous == "# NumValueSites:") values[name] += 0
      if (/[^#]*:[0-9]+$/) { count = $0; sub(/.*:/, "", count); values[name] += count }
      before = previous; previous = $0
      next
    }
    $1 == "crash" || $1 == "hang" { print $1 ": " $2; wrong = 1 }
    $1 == "count" { compare("calls of " $2, calls[$2], $3, $4) }
    $1 == "count" && $2 in values { compare("values in " $2, values[$2], $5, $7) }
    END { exit wrong }' counts truth && continue
  echo "That was run $try."
  exit 1
done
echo "No run differed from the truth."
