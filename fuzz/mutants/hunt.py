"""Surveys which judge reaches which mutant, then hunts each mutant. See docs/mutants.md."""

import argparse
import functools
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import judges
import sandbox
from judges import Judge
from mutant import Mutant, built_into, clear_hits, read_hits

FIRST_RUNS = 20
LAST_LINES = 60
FIRST_TURN_SECONDS = 0.25
TURN_GROWTH = 4


@dataclass
class Verdict:
    mutant: Mutant
    fuzzers_reaching: list[Judge]
    tests_reaching: list[Judge]
    fuzzer: Judge | None = None
    test: Judge | None = None
    seconds: float = 0


def survey(judge: Judge, mutants: list[Mutant], seconds: float, kept: Path) -> bool:
    """Runs a judge with no mutant on, and says whether it passed. For a test, `seconds` is 0.

    A failing input goes to the folder `kept`, since libFuzzer does not repeat itself from a seed.
    """
    print("Surveying", judge.name, file=sys.stderr)
    with (
        tempfile.NamedTemporaryFile() as file,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryDirectory() as failures,
    ):
        hits = Path(file.name)
        clear_hits(hits)
        runs = FIRST_RUNS
        while True:
            ending = judge.run(runs, 1, {}, sandbox.Notes(hits, output, Path(failures)))
            if not ending.passed:
                output.seek(0)
                last = output.read().decode(errors="replace").splitlines()[-LAST_LINES:]
                print(f"{judge.name} fails with no mutant on:", *last, sep="\n  ", file=sys.stderr)
                if any(Path(failures).iterdir()):
                    shutil.copytree(failures, kept / judge.name, dirs_exist_ok=True)
                    print(f"Its input is in {kept / judge.name}", file=sys.stderr)
                return False
            if ending.seconds >= seconds / 2:
                break
            # The time to start hides the speed of a short run, so this falls short of `seconds`.
            runs = int(runs * min(100, seconds / ending.seconds))
        judge.hits = read_hits(hits, mutants)
    judge.seconds = ending.seconds
    judge.runs_a_second = runs / ending.seconds if seconds else 0
    return True


@functools.cache
def passes_unmutated(judge: Judge, runs: int, seed: int) -> bool:
    passed = judge.run(runs, seed, {}).passed
    if not passed:
        print("Fails with no mutant:", *judge.command(runs, seed), file=sys.stderr)
    return passed


def catches(judge: Judge, runs: int, seed: int, verdict: Verdict, limit: float) -> bool:
    """A failure counts only if it is in time, comes again, and does not come without the mutant."""
    switch = {"PROFVET_MUTANT": str(verdict.mutant.id)}
    ending = judge.run(runs, seed, switch)
    verdict.seconds += ending.seconds
    return (
        not ending.passed
        and verdict.seconds <= limit
        and not judge.run(runs, seed, switch).passed
        and passes_unmutated(judge, runs, seed)
    )


def fuzz(verdict: Verdict, limit: float) -> Judge | None:
    """The fuzzers take turns, which grow longer."""
    turn, seed = FIRST_TURN_SECONDS, 1
    while verdict.fuzzers_reaching:
        for judge in verdict.fuzzers_reaching:
            left = limit - verdict.seconds
            if left < FIRST_TURN_SECONDS:
                return None
            runs = max(FIRST_RUNS, int(min(turn, left) * judge.runs_a_second))
            if catches(judge, runs, seed, verdict, limit):
                return judge
        turn, seed = turn * TURN_GROWTH, seed + 1
    return None


def hunt(mutant: Mutant, fuzzers: list[Judge], tests: list[Judge], limit: float) -> Verdict:
    def reaching(candidates: list[Judge]) -> list[Judge]:
        found = [judge for judge in candidates if mutant in judge.hits]
        return sorted(found, key=lambda judge: judge.promise(mutant), reverse=True)

    verdict = Verdict(mutant, reaching(fuzzers), reaching(tests))
    verdict.fuzzer = fuzz(verdict, limit / 2)
    for test in [] if verdict.fuzzer else verdict.tests_reaching:
        if verdict.seconds + test.seconds <= limit and catches(test, 0, 0, verdict, limit):
            verdict.test = test
            break
    print(describe(verdict), file=sys.stderr)
    return verdict


def describe(verdict: Verdict) -> str:
    mutant = verdict.mutant
    if judge := verdict.fuzzer or verdict.test:
        fate = f"caught by {judge.name} in {verdict.seconds:.1f} s"
    else:
        fate = f"survives; tests that reach it: {len(verdict.tests_reaching)}"
    if not verdict.fuzzer:
        names = [judge.name for judge in verdict.fuzzers_reaching]
        fate += f"; fuzzers that reach it: {', '.join(names[:4]) or 'none'}"
    return f"- {mutant.title}: {fate}\n  `{mutant.source()}`"


def row(title: str, verdicts: list[Verdict]) -> str:
    def share(count: int) -> str:
        return f"{count} ({count / len(verdicts):.0%})"

    reached = sum(bool(verdict.fuzzers_reaching) for verdict in verdicts)
    by_fuzzers = sum(bool(verdict.fuzzer) for verdict in verdicts)
    by_either = sum(bool(verdict.fuzzer or verdict.test) for verdict in verdicts)
    cells = [title, str(len(verdicts)), share(reached), share(by_fuzzers), share(by_either)]
    return f"| {' | '.join(cells)} |"


def report(verdicts: list[Verdict]) -> None:
    print("\n| Library | Mutants | Reached by fuzzers | Caught by fuzzers | By fuzzers or tests |")
    print("|---|--:|--:|--:|--:|")
    for library in sorted({verdict.mutant.library for verdict in verdicts}):
        print(row(library, [each for each in verdicts if each.mutant.library == library]))
    print(row("All", verdicts))
    print("\nWhat the fuzzers missed:\n")
    for verdict in sorted(verdicts, key=lambda each: (each.mutant.file, each.mutant.line)):
        if not verdict.fuzzer:
            print(describe(verdict))


def report_unreached(mutants: list[Mutant], surveyed: list[Judge]) -> None:
    unreached = set(mutants).difference(*(judge.hits for judge in surveyed))
    print(f"\nNothing reaches these {len(unreached)} ({len(unreached) / len(mutants):.1%}):\n")
    for mutant in sorted(unreached, key=lambda each: (each.file, each.line, each.column)):
        print(f"- {mutant.title}\n  `{mutant.source()}`")


def main() -> None:
    parser = argparse.ArgumentParser(description="scripts/fuzz-mutants explains the options.")
    parser.add_argument("build", type=lambda path: Path(path).resolve())
    for option in "--mutants", "--seconds", "--survey", "--jobs":
        parser.add_argument(option, type=int, required=True)
    parser.add_argument("--only", required=True)
    for option in "--no-tests", "--unreached":
        parser.add_argument(option, action="store_true")
    options = parser.parse_args()

    built = built_into([*options.build.glob("lib/**/*.a"), options.build / "bin/profvet"])
    mutants = [each for each in built if re.search(options.only, each.file)]
    if not options.unreached:
        mutants = mutants[: options.mutants]
    if not mutants:
        sys.exit(f"fuzz-mutants: no mutant is in a file that matches '{options.only}'")
    print(f"{len(mutants)} mutants, of {len(built)} that are built in.", flush=True)
    fuzzers = judges.fuzzers(options.build)
    tests = [] if options.no_tests else judges.tests(options.build)
    kept = options.build / "failures"
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = [
            *pool.map(lambda judge: survey(judge, mutants, options.survey, kept), fuzzers),
            *pool.map(lambda judge: survey(judge, mutants, 0, kept), tests),
        ]
        if options.unreached:
            report_unreached(mutants, fuzzers + tests)
        else:
            report([*pool.map(lambda each: hunt(each, fuzzers, tests, options.seconds), mutants)])
    if left_out := [judge for judge, ok in zip(fuzzers + tests, passed) if not ok]:
        print("\nLeft out, since they fail here with no mutant on:\n")
        print("\n".join(f"- {judge.name}" for judge in left_out))


if __name__ == "__main__":
    main()
