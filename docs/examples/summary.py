#!/usr/bin/env python3
"""Merges profiles with libprofvet, salvaging damaged ones, and lists the functions.

    python3 summary.py OUTPUT INPUT...
"""

import ctypes
import os
import sys
from contextlib import ExitStack
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any


class Finding(ctypes.Structure):
    """The start of profvet_finding. Later releases may add fields at its end."""

    _fields_ = [
        ("rule", c_char_p),
        ("message", c_char_p),
        ("cause", c_char_p),
        ("remedy", c_char_p),
        ("file", c_char_p),
        ("function", c_char_p),
        ("offset", c_int64),
        ("line", c_int64),
        ("count", c_uint64),
        ("severity", c_int),
    ]


def load() -> ctypes.CDLL:
    """Opens the library, and tells ctypes the result and arguments of each function."""
    size = POINTER(c_size_t)
    signatures: dict[str, list[Any]] = {
        "job_new": [c_void_p],
        "job_free": [None, c_void_p],
        "job_add_path": [c_int, c_void_p, c_char_p, c_uint64],
        "job_set": [c_int, c_void_p, c_char_p, c_char_p],
        "merge": [c_void_p, c_void_p],
        "result_free": [None, c_void_p],
        "result_ok": [c_int, c_void_p],
        "result_finding": [POINTER(Finding), c_void_p, c_size_t],
        "result_profile": [c_void_p, c_void_p],
        "profile_functions": [c_size_t, c_void_p],
        "function_name": [c_void_p, c_void_p, c_size_t, size],
        "function_counters": [POINTER(c_uint64), c_void_p, c_size_t, size],
    }
    library = ctypes.CDLL("libprofvet.so.0")
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, "profvet_" + name)
        function.restype = result
        function.argtypes = arguments
    return library


def printable(text: bytes) -> str:
    """Names and messages can hold any bytes."""
    return repr(text)[2:-1]


def summarise(output: str, inputs: list[str]) -> bool:
    library = load()
    with ExitStack() as handles:
        job = library.profvet_job_new()
        handles.callback(library.profvet_job_free, job)
        for path in inputs:
            library.profvet_job_add_path(job, os.fsencode(path), 1)
        library.profvet_job_set(job, b"salvage", b"true")
        library.profvet_job_set(job, b"output", os.fsencode(output))
        result = library.profvet_merge(job)
        handles.callback(library.profvet_result_free, result)

        index = 0
        while pointer := library.profvet_result_finding(result, index):
            finding = pointer.contents
            text = b"%s: %s [%s]" % (finding.file, finding.message, finding.rule)
            print(printable(text), file=sys.stderr)
            index += 1

        profile = library.profvet_result_profile(result)
        size = c_size_t()
        for index in range(library.profvet_profile_functions(profile)):
            start = library.profvet_function_name(profile, index, size)
            name = ctypes.string_at(start, size.value)
            counters = library.profvet_function_counters(profile, index, size)
            print(printable(name), counters[: size.value])
        ok = library.profvet_result_ok(result)
    return bool(ok)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(0 if summarise(sys.argv[1], sys.argv[2:]) else 1)
