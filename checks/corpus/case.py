"""What a case of the corpus is: one model in two languages, and a generated table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpyro
import numpyro.distributions as dist

# An array of numpy's or of JAX's.
Array = Any
Rng = np.random.Generator


@dataclass
class Case:
    """Parameters have the same names in `source` and `model`. Sites that start with `_` are not compared."""

    source: str
    columns: dict[str, Array]
    model: Callable[[], None]
    # Rows at which the model's `f` is compared.
    held_out: dict[str, Array] = field(default_factory=dict)
    # Where NumPyro's chains start, if they would otherwise be stuck far from the posterior.
    start: dict[str, Array] = field(default_factory=dict)
    # A range for every parameter, if the reference is by quadrature.
    grid: dict[str, tuple[float, float]] = field(default_factory=dict)
    dense_mass: bool = False
    # The columns of each that the model names by `table`.
    tables: dict[str, dict[str, Array]] = field(default_factory=dict)


CASES: dict[str, Callable[[Rng], Case]] = {}


def case(make: Callable[[Rng], Case]) -> Callable[[Rng], Case]:
    CASES[make.__name__] = make
    return make


def rounded(values: Array) -> Array:
    """Both sides then read exactly the same numbers from a short file."""
    return np.round(values, 3)


def labels(codes: Array) -> list[str]:
    """Labels that sort as their codes do."""
    return [f"g{code:03}" for code in codes]


def numbered(design: Array) -> dict[str, Array]:
    return {f"x{index:02}": column for index, column in enumerate(design.T)}


def normal(name: str, mean: Array, sd: Array, count: int = 0) -> Array:
    return numpyro.sample(name, dist.Normal(mean, sd), sample_shape=(count,) if count else ())


def half_normal(name: str, scale: float) -> Array:
    return numpyro.sample(name, dist.HalfNormal(scale))


def non_centred(name: str, mean: Array, sd: Array, count: int) -> Array:
    return numpyro.deterministic(name, mean + sd * normal(f"_{name}", 0, 1, count))


def observe(distribution: Any, target: Array) -> None:
    numpyro.sample("y", distribution, obs=target)
