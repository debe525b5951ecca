"""Runs the rvfl command and times it."""

import os
import resource
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

UnfinishedError = subprocess.TimeoutExpired


@dataclass
class Run:
    output: str
    seconds: float
    cpu_seconds: float


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(program: Path, arguments: Sequence[str], folder: Path, *, threads: int = 0, limit: float | None = None) -> Run:
    """No `threads` means all. Past `limit` seconds, this raises `UnfinishedError`."""
    environment = os.environ | {"RAYON_NUM_THREADS": str(threads)}
    cpu_start, start = children_cpu_seconds(), time.perf_counter()
    done = subprocess.run(
        [program.resolve(), *arguments], cwd=folder, env=environment, timeout=limit, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"rvfl {' '.join(arguments)} failed: {done.stderr}")
    return Run(done.stdout, time.perf_counter() - start, children_cpu_seconds() - cpu_start)
