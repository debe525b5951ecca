"""RVFLs. The hidden layer's outputs are in the table, so that one reference serves every seed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from case import Array, Case, Rng, case, normal, numbered, observe, rounded
from numpyro import deterministic, sample
from scipy.special import expit

NODES = 60
ROWS = 200
HELD_OUT = 40
FEATURES = "let h = linear(x, standardize = false, bias = false);"
WEIGHTS = f"{FEATURES} spread ~ LogNormal(0, 1.5); beta[h] ~ Normal(0, spread); let f = dot(h, beta);"


@dataclass
class Layer:
    training: Array
    held_out: Array
    # Two smooth functions of the training rows' inputs.
    first: Array
    second: Array

    def weights(self, name: str, sd: Array, classes: int = 1) -> Array:
        """Sampled along the features' principal axes. The prior is the same, and NUTS is far faster."""
        axes = np.linalg.svd(self.training, full_matrices=False).Vh
        standard = normal(f"_{name}", 0, 1, classes * NODES).reshape(classes, NODES)
        return deterministic(name, (sd * standard @ axes).ravel())


def layer(rng: Rng) -> Layer:
    x = rng.uniform(-2, 2, (ROWS + HELD_OUT, 3))
    features = rounded(np.tanh(x @ rng.normal(0, 0.7, (3, NODES)) + rng.normal(0, 1, NODES)))
    a, b, c = x[:ROWS].T
    return Layer(features[:ROWS], features[ROWS:], np.sin(1.5 * a) + 0.4 * a * b, np.cos(b) - 0.5 * c)


def network(h: Layer, y: Array, source: str, sd: Callable[[], Array], likelihood: Callable[[Array], object]) -> Case:
    def model() -> None:
        beta = h.weights("beta", sd())
        deterministic("f", h.held_out @ beta)
        observe(likelihood(h.training @ beta), y)

    return Case(source, numbered(h.training) | {"y": y}, model, held_out=numbered(h.held_out))


def spread() -> Array:
    return sample("spread", dist.LogNormal(0, 1.5))


@case
def conjugate_rvfl(rng: Rng) -> Case:
    h = layer(rng)
    source = f"""{FEATURES} gamma ~ Gamma(0.001, 0.001); tau ~ Gamma(0.001, 0.001);
        beta[h] ~ Normal(0, precision = gamma); let f = dot(h, beta); observe y ~ Normal(f, precision = tau);"""

    def sd(name: str) -> Array:
        return sample(name, dist.Gamma(0.001, 0.001)) ** -0.5

    y = rounded(rng.normal(h.first, 0.3))
    made = network(h, y, source, lambda: sd("gamma"), lambda f: dist.Normal(f, sd("tau")))
    return replace(made, start={"gamma": 1, "tau": 1})


@case
def robust_rvfl(rng: Rng) -> Case:
    h = layer(rng)
    y = rounded(np.where(rng.random(ROWS) < 0.1, rng.uniform(-5, 5, ROWS), rng.normal(h.first, 0.3)))
    source = f"{WEIGHTS} s ~ LogNormal(-1, 2); nu ~ Uniform(1, 100); observe y ~ StudentT(nu, f, s);"

    def likelihood(f: Array) -> object:
        return dist.StudentT(sample("nu", dist.Uniform(1, 100)), f, sample("s", dist.LogNormal(-1, 2)))

    return network(h, y, source, spread, likelihood)


@case
def count_rvfl(rng: Rng) -> Case:
    h = layer(rng)
    y = rng.poisson(rng.gamma(4, np.exp(1 + h.first) / 4))
    source = f"{WEIGHTS} k ~ LogNormal(2, 1); observe y ~ NegativeBinomial(exp(f), k);"
    return network(
        h, y, source, spread, lambda f: dist.NegativeBinomial2(jnp.exp(f), sample("k", dist.LogNormal(2, 1)))
    )


@case
def binary_rvfl(rng: Rng) -> Case:
    h = layer(rng)
    source = f"{WEIGHTS} observe y ~ Bernoulli(logit = f);"
    return network(h, rng.binomial(1, expit(3 * h.first)), source, spread, lambda f: dist.Bernoulli(logits=f))


@case
def three_class_rvfl(rng: Rng) -> Case:
    h = layer(rng)
    y = np.argmax(2 * np.column_stack([h.first, h.second, np.zeros(ROWS)]) + rng.gumbel(size=(ROWS, 3)), axis=1)

    def model() -> None:
        weights = h.weights("w", spread(), classes=3).reshape(3, NODES)
        deterministic("f", h.held_out @ weights[1])
        observe(dist.Categorical(logits=h.training @ weights.T), y)

    source = f"""{FEATURES} spread ~ LogNormal(0, 1.5); w[h, classes] ~ Normal(0, spread); let f = dot(h, w);
        observe y ~ Categorical(logit = f);"""
    return Case(source, numbered(h.training) | {"y": y}, model, held_out=numbered(h.held_out))
