"""The settings of a fit, in the form that the compiled part reads."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import joblib

from rvfl.exceptions import UsageError

QUIET_SECONDS = 2.0
"""Work shorter than this shows no progress."""


@dataclass(frozen=True)
class Settings:
    engine: str = "auto"
    seed: int = 0
    forgetting: float = 0.0
    chains: int | None = None
    samples: int | None = None
    warmup: int | None = None
    target_accept: float | None = None
    steps: int | None = None
    keep_rows: bool | None = None
    threads: int = 0
    effort: str = "normal"
    progress: Callable[[str, int, int], None] | None = None

    def __post_init__(self) -> None:
        for name in ("seed", "chains", "samples", "warmup", "steps"):
            check_count(name, getattr(self, name) or 0)


def check_count(name: str, count: int) -> int:
    if not 0 <= count < 1 << 64:
        raise UsageError(f"{name} must be a whole number from 0 up, but it is {count}")
    return count


def threads(n_jobs: int | None) -> int:
    """-1 is all cores, and -2 is all but one. None is all cores too, unless joblib has a say."""
    if n_jobs is None:
        backend, n_jobs = joblib.parallel.get_active_backend()
        if n_jobs is None and backend.nesting_level:
            # joblib shares the cores out among its worker processes by this variable.
            share = os.environ.get("OMP_NUM_THREADS", "")
            return max(int(share), 1) if share.isdigit() else 1
    if n_jobs == 0:
        raise UsageError("n_jobs cannot be 0; None or -1 uses every core")
    if n_jobs is None or n_jobs == -1:
        return 0
    return n_jobs if n_jobs > 0 else max((os.cpu_count() or 1) + 1 + n_jobs, 1)


@contextmanager
def with_progress(settings: Settings, shown: bool | None) -> Iterator[Settings]:
    """Shows one line on standard error. By default that is only on a terminal or in a notebook."""
    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    start, width = time.monotonic(), 0

    def show(stage: str, done: int, total: int) -> None:
        nonlocal width
        if (seconds := time.monotonic() - start) > QUIET_SECONDS:
            line = f"rvfl: {stage} {done}/{total}, {seconds:.0f} s"
            width = max(width, len(line))
            print(f"\r{line:{width}}", end="", file=sys.stderr, flush=True)

    try:
        yield replace(settings, progress=show) if shown else settings
    finally:
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
