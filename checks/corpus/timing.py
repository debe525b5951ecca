"""Default fits of the corpus beside NumPyro's NUTS, as a Markdown table.

NumPyro has its defaults, and four chains of 1,000 warm-up transitions on all cores. They then draw
only as long as it takes every parameter to reach a bulk effective size of 400. Our time is the whole
command's, as the median of five seeds.
"""

import argparse
import json
import math
import subprocess
import time
from pathlib import Path
from statistics import median

import numpyro

numpyro.set_host_device_count(4)

import arviz  # noqa: E402
import jax  # noqa: E402
from case import Array, Case  # noqa: E402
from references import CHAINS, FOLDER, cases, compared, kernel  # noqa: E402

WARMUP = 1_000
WANTED_SIZE = 400
PILOT_DRAWS = 500
SEEDS = 5


def numpyro_seconds(case: Case, draws: int) -> tuple[float, float, float]:
    """With compiling and without, and the least effective size."""

    def chain(key: Array) -> Array:
        run = numpyro.infer.MCMC(kernel(case), num_warmup=WARMUP, num_samples=draws, progress_bar=False)
        run.run(key)
        return run.get_samples()

    chains, keys = jax.pmap(chain), jax.random.split(jax.random.key(0), CHAINS)
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        samples = jax.block_until_ready(chains(keys))
        seconds.append(time.perf_counter() - start)
    size = min(arviz.ess(entry) for entries in compared(samples).values() for entry in entries)
    return seconds[0], seconds[1], size


def our_seconds(program: Path, name: str) -> tuple[float, int]:
    """With the number of fits that warned."""
    seconds, warned = [], 0
    for seed in range(SEEDS):
        arguments = ["fit", f"{name}.csv", "--target", "y", "--model", f"{name}.rvfl", "--seed", str(seed), "--json"]
        arguments += [f"--table={table.suffixes[0][1:]}={table.name}" for table in FOLDER.glob(f"{name}.*.csv")]
        start = time.perf_counter()
        done = subprocess.run([program.resolve(), *arguments], cwd=FOLDER, capture_output=True, check=True)
        seconds.append(time.perf_counter() - start)
        warned += bool(json.loads(done.stdout)["warnings"])
    return median(seconds), warned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, required=True)
    parser.add_argument("--every", type=int, default=1, help="time only one model in so many")
    arguments = parser.parse_args()
    print("| model | rvfl | fits that warned | NumPyro: sampling | with compiling |\n|---|---:|---:|---:|---:|")
    ratios = []
    for name, case in list(cases().items())[:: arguments.every]:
        # Quadrature's case has two modes, which NUTS does not cross.
        if case.grid:
            continue
        whole, sampling, size = numpyro_seconds(case, PILOT_DRAWS)
        # A transition's cost is taken to be the same in the warm-up as after it.
        needed = math.ceil(PILOT_DRAWS * WANTED_SIZE / size)
        scaled = sampling * (WARMUP + needed) / (WARMUP + PILOT_DRAWS)
        whole += scaled - sampling
        ours, warned = our_seconds(arguments.program, name)
        print(f"| {name} | {ours:.3f} | {warned} | {scaled:.3f} | {whole:.2f} |", flush=True)
        ratios.append((scaled / ours, whole / ours))
        jax.clear_caches()
    alone, compiled = (median(own) for own in zip(*ratios, strict=True))
    print(f"\nIn the median, NumPyro takes {compiled:.1f} times as long, or {alone:.1f} times without compiling.")


if __name__ == "__main__":
    main()
