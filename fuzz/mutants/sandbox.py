"""Runs a command where a mutant can do no harm.

A mutant may remove the wrong folder or signal the wrong process. So it sees only its own processes,
has no network, can write only to a /tmp of its own, and can start only so many processes.
"""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import IO

MEMORY_BYTES = 6 << 30
TMP_BYTES = 2 << 30
THREADS = 4096
FAILURES = "/tmp/failures"  # Where a command leaves what made it fail.

# The machine's root is still root in a user namespace: it may change the kernel's settings under
# /proc/sys, and no limit on processes holds for it.
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

# Some tests make namespaces of their own, which Linux allows only where /proc is shown whole.
# The shell stays as process 1, so that the time of all that it reaps is counted.
FIRST_PROCESS = 'mount -t proc proc /proc || exit 125; "$@"; exit $?'


@dataclass(frozen=True)
class Ending:
    passed: bool
    seconds: float  # Of processor time, which other work on the machine does not change.


@dataclass(frozen=True)
class Notes:
    """The files that a run with no mutant on may write."""

    hits: Path
    output: IO[bytes]
    failures: Path  # A folder, which the command sees as FAILURES.


def run(
    command: list[str], patience: float, variables: dict[str, str], notes: Notes | None = None
) -> Ending:
    """A command fails, and is charged all its patience, once it has taken that many seconds."""
    tree = os.getcwd()
    walls = [
        *(AS_NOBODY if os.geteuid() == 0 else []),
        "bwrap", "--unshare-all", "--as-pid-1", "--new-session", "--die-with-parent",
        "--uid", "0", "--gid", "0", "--cap-add", "ALL",
        "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
    ]
    for folder in "/tmp", "/dev/shm":
        walls += ["--size", str(TMP_BYTES), "--perms", "1777", "--tmpfs", folder]
    walls += ["--dir", FAILURES, "--ro-bind", tree, tree]
    if notes:
        notes.hits.chmod(0o666)
        notes.failures.chmod(0o777)
        walls += ["--bind", str(notes.hits), str(notes.hits)]
        walls += ["--bind", str(notes.failures), FAILURES]
        variables = variables | {"PROFVET_MUTANT_HITS": str(notes.hits)}
    walls += ["prlimit", "--core=0:", f"--data={MEMORY_BYTES}", f"--nproc={THREADS}"]
    child = subprocess.Popen(
        [*walls, "sh", "-c", FIRST_PROCESS, "sh", "timeout", "-k", "1", str(patience), *command],
        env=os.environ | variables | {"TMPDIR": "/tmp", "HOME": "/tmp"},
        stdin=subprocess.DEVNULL,
        stdout=notes.output if notes else subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    timed_out = child.returncode == 124
    return Ending(child.returncode == 0, patience if timed_out else usage.ru_utime + usage.ru_stime)
