"""What a mutant must not be able to do, whoever starts the hunt. scripts/fuzz-ci runs this."""

import os
import tempfile
import unittest
from pathlib import Path

import sandbox


def passes(script: str) -> bool:
    return sandbox.run(["sh", "-c", script], 60, {}).passed


class Sandbox(unittest.TestCase):
    def setUp(self) -> None:
        os.chdir("/usr")  # It stands for the tree, which `nobody` may not be able to read.

    def test_allows_what_the_judges_need(self) -> None:
        self.assertTrue(passes("touch /tmp/a /dev/shm/a && unshare -Urpfm --mount-proc true"))

    def test_keeps_files_and_the_kernels_settings_from_writes(self) -> None:
        for path in "/usr", "/var/tmp", "/proc/sys/kernel/core_pattern":
            self.assertTrue(passes(f"test -e {path} && ! test -w {path}"), path)

    def test_hands_out_what_made_a_survey_fail(self) -> None:
        script = f"echo input >{sandbox.FAILURES}/crash"
        self.assertTrue(passes(script))
        with tempfile.NamedTemporaryFile() as file, tempfile.TemporaryDirectory() as folder:
            notes = sandbox.Notes(Path(file.name), file, Path(folder))
            self.assertTrue(sandbox.run(["sh", "-c", script], 60, {}, notes).passed)
            self.assertEqual((notes.failures / "crash").read_text(), "input\n")

    def test_limits_processes(self) -> None:
        self.assertTrue(passes(f"grep -q 'processes *{sandbox.THREADS} ' /proc/self/limits"))
        # Linux holds the machine's root to no such limit.
        self.assertTrue(passes("! prlimit --nproc=1 sh -c 'true & wait'"))


if __name__ == "__main__":
    unittest.main()
