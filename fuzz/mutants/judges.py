"""What can catch a mutant: the fuzz targets, the generated programs, and the tests."""

import json
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import sandbox
from mutant import Mutant

HANG_SECONDS = 10


@dataclass(eq=False)
class Judge:
    name: str
    # From the number of runs and a seed. A test takes no notice of either.
    command: Callable[[int, int], list[str]]
    covers: str = "^$"  # The sources that it is meant for.
    # The survey finds these out.
    runs_a_second: float = 0
    seconds: float = 0
    hits: dict[Mutant, int] = field(default_factory=dict)

    def run(
        self, runs: int, seed: int, variables: dict[str, str], notes: sandbox.Notes | None = None
    ) -> sandbox.Ending:
        expected = runs / self.runs_a_second if self.runs_a_second else self.seconds
        patience = HANG_SECONDS * (1 + expected) if self.seconds else 300
        return sandbox.run(self.command(runs, seed), patience, variables, notes)

    def promise(self, mutant: Mutant) -> tuple[bool, float]:
        """The higher, the sooner it is tried."""
        return bool(re.search(self.covers, mutant.file)), self.hits[mutant] / self.seconds


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def target(build: Path, name: str, largest_input: str, covers: str) -> Judge:
    inputs = build / "inputs" / name
    return Judge(name, covers=covers, command=lambda runs, seed: [
        "env", f"PROFVET_FUZZ_TARGET={name}", f"{build}/fuzz/bin/profvet-libfuzzer",
        f"-runs={runs}", f"-seed={seed}", f"-max_len={largest_input}", f"-timeout={HANG_SECONDS}",
        f"-dict={inputs}/dictionary", f"-artifact_prefix={sandbox.FAILURES}/", "-print_funcs=0",
        "-reload=0", "-entropic=0",  # As in scripts/fuzz-common.sh.
        # libFuzzer keeps what it finds in the first folder, which is empty here.
        "/dev/shm", f"{inputs}/seeds",
    ])


def programs(build: Path, check: str, covers: str) -> Judge:
    profvet = f"{build}/bin/profvet"
    flags = ""
    if check in ("runtime", "collect"):
        flags = output_of(profvet, "flags", "runtime", "--compiler", "clang-22").strip()
    return Judge(f"programs-{check}", covers=covers, command=lambda runs, seed: [
        profvet, "fuzz", "--compiler", "clang-22", f"--link-flags={flags}", f"--check={check}",
        "--namespaces", f"--runs={runs}", f"--seed={seed}", "-j", "1", "--shrink-seconds=0",
        "-o", f"{sandbox.FAILURES}/findings",
    ])


def fuzzers(build: Path) -> list[Judge]:
    listed = output_of(build / "fuzz/bin/profvet-fuzz", "list").splitlines()
    return [
        *(target(build, *line.split(" ", 2)) for line in listed),
        programs(build, "runtime", "lib/runtime/"),
        programs(build, "recover", "lib/audit/"),
        programs(build, "collect", "lib/collect/"),
        programs(build, "fdr", "lib/fdr/"),
    ]


def tests(build: Path) -> list[Judge]:
    def test(name: str, command: list[str]) -> Judge:
        return Judge(name, lambda runs, seed: command)

    listed = json.loads(output_of("ctest", "--test-dir", build, "--show-only=json-v1"))
    return [test(each["name"], each["command"]) for each in listed["tests"]]
