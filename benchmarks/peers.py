"""The speed benchmark's peers, as their users would write them. Every time includes the features."""

import logging
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import ARDRegression, BayesianRidge
from sklearn.metrics import r2_score

NODES = 500
SCOPE = 0.5
ADVI_STEPS = 6_000
BUDGET_SECONDS = 3.0

Array = NDArray[np.float64]
T = TypeVar("T")


@dataclass
class Split:
    """Two tables whose last column is the target."""

    train: Array
    test: Array


@dataclass
class Result:
    seconds: float
    r2: float
    latent_sd: float = float("nan")


class Problem:
    """The first paper's feature map on the training rows, and their standardised target."""

    def __init__(self, split: Split) -> None:
        inputs, target = split.train[:, :-1], split.train[:, -1]
        rng, self.low = np.random.default_rng(0), inputs.min(axis=0)
        self.range = np.maximum(inputs.max(axis=0) - self.low, 1e-12)
        self.weights = rng.uniform(-SCOPE, SCOPE, (inputs.shape[1], NODES))
        self.biases = rng.uniform(-SCOPE, SCOPE, NODES)
        self.mean, self.sd, self.test = target.mean(), target.std(), split.test
        self.h, self.y = self.features(inputs), (target - self.mean) / self.sd

    def features(self, inputs: Array) -> Array:
        scaled = 2 * (inputs - self.low) / self.range - 1
        return np.asarray(1 / (1 + np.exp(-(scaled @ self.weights + self.biases))))

    def result(self, seconds: float, weights: Array, sds: Array | None = None) -> Result:
        """From the means of the weights and, for a mean-field guide, their sds."""
        h = self.features(self.test[:, :-1])
        r2 = float(r2_score(self.test[:, -1], self.mean + self.sd * (h @ weights)))
        return Result(seconds, r2) if sds is None else Result(seconds, r2, float(np.median(np.sqrt(h**2 @ sds**2))))


def timed(work: Callable[[], T]) -> tuple[float, T]:
    """The median time of as many runs as fill a few seconds, and the last result."""
    times, began = [], time.perf_counter()
    while True:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        if time.perf_counter() - began > BUDGET_SECONDS:
            return statistics.median(times), result


def measured(split: Split, fit: Callable[[Problem], tuple[Array, Array | None]]) -> Result:
    def work() -> tuple[Problem, tuple[Array, Array | None]]:
        problem = Problem(split)
        return problem, fit(problem)

    seconds, (problem, posterior) = timed(work)
    return problem.result(seconds, *posterior)


def bayesian_ridge(split: Split) -> Result:
    return measured(split, lambda p: (BayesianRidge(fit_intercept=False).fit(p.h, p.y).coef_, None))


def ard_regression(split: Split) -> Result:
    return measured(split, lambda p: (ARDRegression(fit_intercept=False).fit(p.h, p.y).coef_, None))


def gram_and_eigh(split: Split) -> Result:
    """MacKay's updates in the eigenbasis of H'H, where each takes linear time."""

    def fit(problem: Problem) -> tuple[Array, None]:
        values, vectors = np.linalg.eigh(problem.h.T @ problem.h)
        values, pulls = np.maximum(values, 0), vectors.T @ (problem.h.T @ problem.y)
        energy, penalty = problem.y @ problem.y, 1e-3
        for _ in range(300):
            weights, determined = pulls / (values + penalty), np.sum(values / (values + penalty))
            misfit = energy - weights @ (2 * pulls - values * weights)
            earlier, penalty = penalty, determined / (weights @ weights) * misfit / (len(problem.y) - determined)
            if abs(np.log(penalty / earlier)) < 1e-6:
                break
        return vectors @ weights, None

    return measured(split, fit)


def prediction_time(split: Split, rows: int) -> float:
    problem = Problem(split)
    model = BayesianRidge(fit_intercept=False).fit(problem.h, problem.y)
    inputs = split.train[np.arange(rows) % len(split.train), :-1]
    return timed(lambda: model.predict(problem.features(inputs), return_std=True))[0]


def numpyro_advi(split: Split) -> Result:
    """Mean-field ADVI, timed after a first run has warmed the process."""
    import jax
    import numpyro
    from numpyro import distributions, infer

    numpyro.enable_x64()

    def model(h: Array, y: Array) -> None:
        spread = numpyro.sample("spread", distributions.LogNormal(0, 3))
        sigma = numpyro.sample("sigma", distributions.LogNormal(0, 3))
        nu = numpyro.sample("nu", distributions.Uniform(1, 100))
        beta = numpyro.sample("beta", distributions.Normal(0, spread).expand([NODES]).to_event(1))
        numpyro.sample("y", distributions.StudentT(nu, jax.numpy.dot(h, beta), sigma), obs=y)

    def fit(problem: Problem) -> tuple[Array, Array]:
        svi = infer.SVI(model, infer.autoguide.AutoNormal(model), numpyro.optim.Adam(0.01), infer.Trace_ELBO())
        found = svi.run(jax.random.key(0), ADVI_STEPS, problem.h, problem.y, progress_bar=False).params
        return np.asarray(found["beta_auto_loc"]), np.asarray(found["beta_auto_scale"])

    fit(Problem(split))
    return measured(split, fit)


def pymc_advi(split: Split) -> Result:
    """Mean-field ADVI, timed after a first run has filled the compiler's cache."""
    import pymc

    logging.getLogger("pymc").setLevel(logging.ERROR)

    def fit(problem: Problem) -> tuple[Array, Array]:
        with pymc.Model():
            spread, sigma = pymc.LogNormal("spread", 0, 3), pymc.LogNormal("sigma", 0, 3)
            nu, beta = pymc.Uniform("nu", 1, 100), pymc.Normal("beta", 0, spread, shape=NODES)
            pymc.StudentT("y", nu=nu, mu=pymc.math.dot(problem.h, beta), sigma=sigma, observed=problem.y)
            guide: Any = pymc.fit(ADVI_STEPS, random_seed=0, progressbar=False)
        return np.asarray(guide.mean_data["beta"]), np.asarray(guide.std_data["beta"])

    fit(Problem(split))
    return measured(split, fit)
