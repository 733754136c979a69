"""The mutants that pass.cc has built in, and the count of their hits that switch.h keeps."""

import array
import re
from dataclasses import dataclass
from pathlib import Path

HIT_SLOTS = 1 << 21  # As in switch.h.


@dataclass(frozen=True, order=True)
class Mutant:
    id: int  # A hash, so the lowest N are a random draw.
    file: str
    line: int
    column: int
    change: str

    @property
    def library(self) -> str:
        return self.file.split("/")[1]

    @property
    def title(self) -> str:
        return f"{self.file}:{self.line}, {self.change} (mutant {self.id})"

    def source(self) -> str:
        """The line, with a mark before the place that is changed."""
        text = Path(self.file).read_bytes().split(b"\n")[self.line - 1]
        before, after = text[: self.column - 1], text[self.column - 1:]
        return f"{before.decode()}»{after.decode()}".strip()


def built_into(objects: list[Path]) -> list[Mutant]:
    entry = re.compile(rb"@mutant (\d+) ([\w/.]+):(\d+):(\d+) ([^\0]+)")
    return sorted({
        Mutant(int(number), file.decode(), int(line), int(column), change.decode())
        for path in objects
        for number, file, line, column, change in entry.findall(path.read_bytes())
    })


def clear_hits(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(HIT_SLOTS * 4)


def read_hits(path: Path, mutants: list[Mutant]) -> dict[Mutant, int]:
    slots = array.array("I", path.read_bytes())
    return {mutant: hits for mutant in mutants if (hits := slots[mutant.id % HIT_SLOTS])}
